"""Finding a stand-in for a model that was not posted, by trying candidates on the toolkit."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, tee

from triage.domain.bug import fails_as_reported
from triage.domain.filing import Entry
from triage.domain.operators import onnx_name
from triage.domain.options import Options
from triage.domain.products import TOOLKIT1
from triage.domain.report import Reported
from triage.domain.runs import Outcome, Route
from triage.errors import ModelError, RunnerError
from triage.extract.reading import Candidate
from triage.extract.snippets import Program, Snippet, Step
from triage.runners.protocol import Runner
from triage.standins.aten import programs_for
from triage.standins.dumps import Dump
from triage.standins.probes import Probe, probe_library
from triage.standins.rebuild import variants_of
from triage.workflows.lab import Lab
from triage.workflows.onnx_intake import onnx_entry
from triage.workflows.snippet_intake import snippet_entries

_SEARCH_SECONDS = 90
_MAX_OPERATORS = 3
# 1.x reads nothing newer. For toolkit2, the first in which a dump's axes are mostly still attributes.
_OPSETS = {TOOLKIT1: (9, 13)}
_OTHER_OPSETS = (17, 12)


@dataclass
class StandIns:
    """The search for one report."""

    lab: Lab
    runners: Sequence[Runner]
    options: Options
    # Set once a search has had to be put off, for want of a runner of this product.
    waits_for: str | None = None

    def rebuilt(self, dumps: Sequence[Dump], reported: Reported) -> Entry | None:
        """The first variant that fails as the log did, or else the plainest, which then shows as not doing so."""
        variants, searched = tee(entry for dump in dumps for entry in self._variants(dump, reported))
        first_two = list(islice(variants, 2))
        found = self._first_failing(searched, reported) if len(first_two) > 1 else None
        return found or next(iter(first_two), None)

    def probe(self, operators: Sequence[str], reported: Reported) -> Entry | None:
        """A probe that fails as reported. Where that cannot be tried here, an unconfirmed one."""
        if not operators:
            return None
        if operators[0].startswith("aten::"):
            return self._torch_operator(operators[0], reported)
        ops = list(dict.fromkeys(onnx_name(op) for op in operators))[:_MAX_OPERATORS]
        probes = [probe for op in ops for probe in probe_library() if probe.op == op]
        entries, searched = tee(filter(None, (probe_entry(self.lab, probe) for probe in probes)))
        found = self._first_failing((replace(entry, stand_in=True) for entry in searched), reported)
        if found or (self._runners_for(reported) and not reported.needs_board):
            return found
        return next((replace(entry, stand_in=True) for entry in entries), None)

    def _variants(self, dump: Dump, reported: Reported) -> Iterator[Entry]:
        for opset in _OPSETS.get(reported.product, _OTHER_OPSETS):
            any_valid = False
            for variant in variants_of(dump, opset):
                with suppress(ModelError):
                    entry = onnx_entry(self.lab.reference, variant.model, self.options)
                    any_valid = True
                    yield replace(entry, assumptions=(*variant.assumptions, *entry.assumptions), stand_in=True)
            if any_valid:
                return

    def _torch_operator(self, operator: str, reported: Reported) -> Entry | None:
        note = Step("", (f"a stand-in: {operator} alone, with made-up arguments",))
        programs = tuple(Program((*map(Step, lines), note), ()) for lines in programs_for(operator))
        candidate = Candidate(operator, Snippet("pytorch", programs, None, False, ()), (Route.PYTORCH,), False)
        try:
            return replace(snippet_entries(self.lab, candidate, Options(), reported)[-1], stand_in=True, is_random=True)
        except ModelError:
            return None

    def _runners_for(self, reported: Reported) -> list[Runner]:
        """The reported release first, and then from the newest down."""
        own = [runner for runner in self.runners if runner.toolkit.product == reported.product]
        return sorted(own, key=lambda runner: runner.toolkit.version == reported.version)[::-1]

    def _first_failing(self, entries: Iterable[Entry], reported: Reported) -> Entry | None:
        runners = self._runners_for(reported)
        if not runners:
            self.waits_for = reported.product
            return None
        deadline, jobs = time.monotonic() + _SEARCH_SECONDS, self.lab.settings.jobs
        with self.lab.progress.task("Looking for a model that fails as reported"), ThreadPoolExecutor(jobs) as pool:
            for runner, waiting in zip(runners, tee(entries, len(runners)), strict=True):
                while time.monotonic() < deadline and (window := list(islice(waiting, jobs))):
                    runs = [pool.submit(runner.run, entry.reproducer, reported.track.chip) for entry in window]
                    for entry, result in zip(window, (run.result() for run in runs), strict=True):
                        if result.outcome is Outcome.INFRA:
                            raise RunnerError(result.reason or "the runner failed")
                        if fails_as_reported(result.outcome, result.signature, reported):
                            return entry
        return None


def probe_entry(lab: Lab, probe: Probe) -> Entry | None:
    """None if the case does not hold in an opset that the toolkit takes."""
    try:
        entry = onnx_entry(lab.reference, probe.model, Options(), [probe.input])
    except ModelError:
        return None
    assumption = f"a stand-in: ONNX's conformance case {probe.name}, with every input but the first made constant"
    usable = probe.is_borne_out_by(entry.reproducer.expected)
    return Entry(entry.reproducer, label=probe.name, assumptions=(assumption,), is_minimal=True) if usable else None
