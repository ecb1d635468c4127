"""Runs the probe library on every release, and files what changes between them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import pairwise

from triage.domain.filing import Entry, Filing
from triage.domain.operators import onnx_name
from triage.domain.products import PRODUCTS, Toolkit
from triage.domain.report import Post, Report, Reported, ReportState
from triage.domain.reproducer import digest
from triage.domain.signature import Signature
from triage.errors import InputError, RunnerError
from triage.runners.protocol import Result, Runner
from triage.standins.probes import probe_library
from triage.store import reports
from triage.store.filings import bug_with_original, file_report, filed_under
from triage.store.merges import root_of
from triage.store.verdicts import Document, documents
from triage.workflows.lab import Lab
from triage.workflows.standin_intake import probe_entry
from triage.workflows.updating import bring_up_to_date


@dataclass
class _Group:
    """Probes that change at the same releases, and fail in the same way."""

    product: str
    signature: Signature
    entries: list[Entry] = field(default_factory=list)


def probe(lab: Lab, runners: Sequence[Runner], operators: Sequence[str] = ()) -> Document:
    """One run of each probe picks the suspects. They are then confirmed like any reproducer."""
    entries = _entries(lab, operators)
    by_toolkit = {runner.toolkit: runner for runner in reversed(runners)}
    results: dict[Toolkit, list[Result]] = {}
    faults: list[str] = []
    for toolkit in sorted(by_toolkit, key=lambda toolkit: toolkit.order):
        try:
            results[toolkit] = _run_all(lab, by_toolkit[toolkit], entries)
        except RunnerError as error:
            faults.append(str(error))
    groups = _groups(entries, results)
    bug_ids = list(dict.fromkeys(bug_id for group in groups for bug_id in _file(lab, group)))
    faults += bring_up_to_date(lab, bug_ids, runners).faults
    with lab.database.read() as connection:
        bugs = documents(connection, list({root_of(connection, bug_id) for bug_id in bug_ids}))
    return {
        "probes": len(entries),
        "outcomes": {str(toolkit): Counter(each.outcome for each in found) for toolkit, found in results.items()},
        "changed": sum(len(group.entries) for group in groups),
        "bugs": list(bugs.values()),
        "faults": faults,
    }


def _entries(lab: Lab, operators: Sequence[str]) -> list[Entry]:
    with lab.progress.task("Making the probes"), ThreadPoolExecutor(lab.settings.jobs) as pool:
        library = probe_library()
        for word in operators:
            if not any(each.op == onnx_name(word) for each in library):
                raise InputError(f"There are no probes of an operator {word!r}.")
        chosen = [each for each in library if not operators or each.op in map(onnx_name, operators)]
        return list(filter(None, pool.map(lambda each: probe_entry(lab, each), chosen)))


def _run_all(lab: Lab, runner: Runner, entries: list[Entry]) -> list[Result]:
    chip = PRODUCTS[runner.toolkit.product].default_chip
    results: list[Result] = []
    with lab.progress.task(f"Probing {runner.toolkit}") as advance, ThreadPoolExecutor(lab.settings.jobs) as pool:
        runner.start()
        for result in pool.map(lambda entry: runner.run(entry.reproducer, chip), entries):
            results.append(replace(result, log="", outputs=()))
            advance(len(results), len(entries))
    return results


def _groups(entries: list[Entry], results: dict[Toolkit, list[Result]]) -> list[_Group]:
    groups: dict[object, _Group] = {}
    for place, entry in enumerate(entries):
        by_product = defaultdict(list)
        for toolkit, found in results.items():
            if found[place].outcome.says_something:
                by_product[toolkit.product].append((toolkit, found[place]))
        for product, told in by_product.items():
            flips = [(old, new, at) for (_, old), (at, new) in pairwise(told) if old.outcome.fails != new.outcome.fails]
            if not flips:
                continue
            signature = flips[-1][0].signature or flips[-1][1].signature or Signature()
            # A telling failure is one fault whatever the operator. A mismatch or a bare crash need not be.
            cause = (signature.family, entry.reproducer.ops) if signature.is_generic else replace(signature, ops=())
            key = product, cause, tuple((at, new.outcome.fails) for _, new, at in flips)
            groups.setdefault(key, _Group(product, signature)).entries.append(entry)
    return list(groups.values())


def _file(lab: Lab, group: _Group) -> list[int]:
    """Returns the bugs that hold the group's probes. Those filed by an earlier probing stay where they are."""
    with lab.database.write() as connection:
        known = {entry.label: bug_with_original(connection, entry.reproducer.id) for entry in group.entries}
        entries = tuple(replace(entry, assumptions=()) for entry in group.entries if not known[entry.label])
        if not entries:
            return list(filter(None, known.values()))
        ops = ", ".join(dict.fromkeys(op for entry in entries for op in entry.reproducer.ops))
        title = f"{ops}: {group.signature.symptom}"
        names = ", ".join(entry.label for entry in entries)
        text = f"Found by `triage probe`, in ONNX's conformance cases {names}."
        key = f"probe:{group.product}:{digest(''.join(entry.reproducer.id for entry in entries).encode())}"
        report_id = reports.save_report(connection, Report(key, "triage probe", title, b"", (Post(text),)))
        filing = Filing("", title, Reported(group.product), entries, description=text, title_is_final=True)
        file_report(connection, report_id, [filing])
        reports.mark_read(connection, report_id)
        reports.set_state(connection, [report_id], ReportState.ANSWERED)
        return [*filter(None, known.values()), filed_under(connection, report_id)[0].bug_id]
