"""Runs reproducers on one toolkit's PC simulator."""

import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

from triage.domain.comparison import compare_float, compare_quantized
from triage.domain.products import PRODUCTS, Toolkit, chip_for
from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.runs import Environment, Outcome, Route, RunnerKind
from triage.domain.signature import MISMATCH, Signature
from triage.domain.tensors import numbered
from triage.errors import LimitError, ModelError, RunnerError
from triage.runners.dialect import TRACED_FILE, calibration_files, conversion_of
from triage.runners.failures import result_of_failure
from triage.runners.healthy import healthy_reproducer
from triage.runners.jobs import BadResult, Finished, Job
from triage.runners.protocol import Result
from triage.runners.sandbox import Policy, Sandbox
from triage.runners.snippets import trace
from triage.runners.warm_parent import WarmParent

# Too low a limit can look like any failure, so one that may have met it is repeated with this much more.
_MEMORY_FACTOR = 4
_SELF_TEST_TIMEOUT = 120


@dataclass(frozen=True)
class Installation:
    """A toolkit's Python environment on this machine."""

    toolkit: Toolkit
    python: Path
    packages: dict[str, str]
    # A digest of the packages.
    build: str
    built_at: float


class Simulator:
    name = "simulator"

    def __init__(self, installation: Installation, policy: Policy, timeout: float) -> None:
        self.toolkit = installation.toolkit
        self.sandbox = Sandbox(installation.python, ("convert", "torch_snippet"), policy, self._self_test)
        self.torch_version = installation.packages.get("torch")
        self._installation = installation
        self._timeout = timeout
        self._tracing = threading.Lock()
        self._last_traced: tuple[str, bytes] | None = None

    @property
    def parent_id(self) -> str | None:
        return self.sandbox.parent_id

    def environments(self, reported_chips: set[str]) -> list[Environment]:
        product, built = self.toolkit.product, self._installation
        chips = {chip_for(product, chip) for chip in (None, *reported_chips)}
        version, kind = self.toolkit.version, RunnerKind.SIMULATOR
        return [
            Environment(product, version, kind, chip, None, built.build, built.packages, built.built_at)
            for chip in sorted(chips)
        ]

    def start(self) -> None:
        try:
            self.sandbox.start()
        except RunnerError as error:
            remedy = f"`triage toolkit install --force {self.toolkit}` rebuilds it"
            raise RunnerError(f"The environment of {self.toolkit} does not work: {error}. {remedy}.") from None

    def retire(self) -> None:
        self.sandbox.retire()

    def run(self, reproducer: Reproducer, chip: str, verbose: bool = False) -> Result:
        started = time.monotonic()
        try:
            self.start()
            result = self._run(reproducer, chip, verbose)
        except RunnerError as error:
            result = Result(Outcome.INFRA, reason=str(error))
        except LimitError as error:
            result = Result(Outcome.INFRA, reason=f"tracing it with torch failed: {error}")
        except ModelError as error:
            result = Result(Outcome.UNSUPPORTED, reason=f"this environment's torch cannot trace it: {error}")
        return replace(result, seconds=time.monotonic() - started)

    def _run(self, reproducer: Reproducer, chip: str, verbose: bool) -> Result:
        result = self._convert(reproducer, chip, reproducer.options.quantize, verbose)
        if reproducer.options.quantize and result.outcome in (Outcome.PASS, Outcome.INCONCLUSIVE):
            # Quantization loss can hide wrong values or mimic them, so float16 decides on values.
            unquantized = self._convert(reproducer, chip, quantize=False, verbose=verbose)
            if unquantized.outcome in (Outcome.MISMATCH, Outcome.INFRA):
                return replace(unquantized, fallbacks=result.fallbacks)
        return result

    def _convert(
        self, reproducer: Reproducer, chip: str, quantize: bool, verbose: bool = False, parent: WarmParent | None = None
    ) -> Result:
        conversion = conversion_of(reproducer, chip, quantize)
        inputs = numbered("input", conversion.inputs)
        files = {**self._model_file(reproducer), **inputs}
        if quantize:
            files.update(calibration_files(reproducer.inputs))
        arguments = {"calls": conversion.calls, "inputs": list(inputs), "inference": conversion.inference}
        job = Job("convert", "convert", {**arguments, "verbose": verbose}, files)
        timeout = _SELF_TEST_TIMEOUT if parent else self._timeout
        for memory_factor in (1, _MEMORY_FACTOR):
            with self.sandbox.run(job, timeout, memory_factor, parent) as finished:
                if finished.succeeded:
                    result = _judge_outputs(finished, reproducer, quantize)
                    break
                result = result_of_failure(finished)
                if finished.exit.timed_out or not self._may_have_lacked_memory(finished):
                    break
        return replace(result, fallbacks=conversion.fallbacks)

    def _may_have_lacked_memory(self, finished: Finished) -> bool:
        # Address space runs well ahead of resident memory, which is all that can be seen afterwards.
        limit = self.sandbox.policy.memory_limit
        return finished.out_of_memory or limit < (1 << 30) or finished.exit.memory_growth > limit / 4

    def _model_file(self, reproducer: Reproducer) -> dict[str, bytes]:
        if reproducer.route is Route.ONNX:
            return {ONNX_FILE: reproducer.files[ONNX_FILE]}
        with self._tracing:
            if not self._last_traced or self._last_traced[0] != reproducer.id:
                seen = reproducer.options.normalize(reproducer.inputs)
                traced, outputs = trace(self.sandbox, reproducer.files, seen, self._timeout)
                if compare_float(reproducer.expected, outputs, ()).outcome is not Outcome.PASS:
                    raise ModelError("it gives other outputs than the stored ones")
                self._last_traced = reproducer.id, traced
            return {TRACED_FILE: self._last_traced[1]}

    def _self_test(self, parent: WarmParent) -> None:
        chip = PRODUCTS[self.toolkit.product].default_chip
        result = self._convert(healthy_reproducer(), chip, quantize=False, parent=parent)
        if result.outcome is not Outcome.PASS:
            cause = result.reason or result.log.rpartition("\n")[2][:200] or result.signature
            raise RunnerError(f"a healthy model gives {result.outcome} ({cause})")


def _judge_outputs(finished: Finished, reproducer: Reproducer, quantized: bool) -> Result:
    try:
        outputs = finished.arrays("output", finished.value)
    except BadResult as error:
        raise RunnerError(f"the job's outputs cannot be read: {error}") from None
    if quantized:
        comparison = compare_quantized(reproducer.expected, outputs)
    else:
        comparison = compare_float(reproducer.expected, outputs, reproducer.rounding)
    mismatch = comparison.outcome is Outcome.MISMATCH
    return Result(
        comparison.outcome,
        finished.parent,
        stage="inference",
        signature=Signature("inference", MISMATCH, message=comparison.reason) if mismatch else None,
        reason=None if mismatch else comparison.reason,
        distances=comparison.distances,
        log=finished.log,
        outputs=outputs,
    )
