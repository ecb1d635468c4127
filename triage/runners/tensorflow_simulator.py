"""A simulator that also takes the routes whose loaders import TensorFlow.

Nothing is installed into the toolkit's environment. Those routes run in a second warm parent, whose Python
sees the toolkit's packages and then the optional environment's.
"""

import shutil
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from triage.domain.products import PRODUCTS
from triage.domain.reproducer import Reproducer
from triage.domain.runs import Outcome
from triage.domain.tensorflow_models import ALREADY_QUANTIZED, MODEL_FILES
from triage.errors import RunnerError
from triage.runners.protocol import Result
from triage.runners.sandbox import Policy, Sandbox
from triage.runners.simulator import Installation, Simulator
from triage.runners.tensorflow_healthy import healthy_reproducers
from triage.runners.warm_parent import WarmParent


@dataclass(frozen=True)
class TensorFlowEnvironment:
    python: Path
    version: str
    healthy_files: Mapping[str, bytes]


class Lender(Protocol):
    def supports(self, python_version: str) -> bool: ...

    def environment(self, python_version: str) -> TensorFlowEnvironment:
        """Raises RunnerError if it cannot be had."""

    def close_with(self, sandbox: Sandbox) -> None: ...


class SimulatorWithTensorFlow(Simulator):
    def __init__(self, installation: Installation, policy: Policy, timeout: float, lender: Lender) -> None:
        super().__init__(installation, policy, timeout)
        self._lender = lender
        self._borrowing = threading.Lock()
        self._borrower: _Borrower | None = None
        self._paired_with: str | None = None

    def retire(self) -> None:
        super().retire()
        if self._borrower:
            self._borrower.retire()

    def run(self, reproducer: Reproducer, chip: str, verbose: bool = False, timeout: float | None = None) -> Result:
        if reproducer.route not in MODEL_FILES:
            return super().run(reproducer, chip, verbose, timeout)
        try:
            self.start()
            python_version = _site_packages(self._installation.python).parent.name.removeprefix("python")
            if not self._lender.supports(python_version):
                return Result(Outcome.UNSUPPORTED, reason=f"the pinned TensorFlow has no Python {python_version} build")
            borrower, parent = self._paired_borrower(python_version)
        except RunnerError as error:
            return Result(Outcome.INFRA, reason=str(error))
        result = borrower.run(reproducer, chip, verbose, timeout)
        if result.outcome is Outcome.INCONCLUSIVE and ALREADY_QUANTIZED in reproducer.rounding:
            result = replace(result, reason="the model is quantized already, and no limit tells that loss from a bug")
        lent = f"the toolkit loads it with TensorFlow {borrower.environment.version}"
        return replace(result, parent=result.parent and (parent or ""), fallbacks=(*result.fallbacks, lent))

    def _paired_borrower(self, python_version: str) -> tuple["_Borrower", str | None]:
        """The schedule knows one parent to a runner, so the second goes by the first one's id and ends with it."""
        with self._borrowing:
            if self._borrower is None:
                environment = self._lender.environment(python_version)
                self._borrower = _Borrower(self._installation, environment, self.sandbox.policy, self._timeout)
                self._lender.close_with(self._borrower.sandbox)
            if self._paired_with != self.parent_id:
                self._borrower.retire()
                self._paired_with = self.parent_id
            return self._borrower, self._paired_with


class _Borrower(Simulator):
    def __init__(
        self, installation: Installation, environment: TensorFlowEnvironment, policy: Policy, timeout: float
    ) -> None:
        super().__init__(installation, policy, timeout)
        self.environment = environment
        python = _joined_python(installation.python, environment.python, policy.scratch)
        self.sandbox = Sandbox(python, ("convert", "tensorflow_loading"), policy, self._self_test)

    def start(self) -> None:
        try:
            self.sandbox.start()
        except RunnerError as error:
            remedy = f"Deleting {self.environment.python.parents[2]} has TensorFlow installed anew"
            raise RunnerError(f"{self.toolkit} does not work with TensorFlow: {error}. {remedy}.") from None

    def _model_file(self, reproducer: Reproducer) -> dict[str, bytes]:
        return dict(reproducer.files)

    def _self_test(self, parent: WarmParent) -> None:
        # Without this, a loader that cannot use our TensorFlow would look like a bug in every model.
        for healthy in healthy_reproducers(self.environment.healthy_files):
            result = self._convert(healthy, PRODUCTS[self.toolkit.product].default_chip, quantize=False, parent=parent)
            if result.outcome is not Outcome.PASS:
                cause = result.reason or result.signature
                raise RunnerError(f"a healthy model gives {result.outcome} by the {healthy.route} route ({cause})")


def _site_packages(python: Path) -> Path:
    for folder in python.parents[1].glob("lib/python*/site-packages"):
        return folder
    raise RunnerError(f"{python.parents[1]} holds no packages")


def _joined_python(first: Path, second: Path, scratch: Path) -> Path:
    """An empty virtual environment that finds the packages of two others. The first wins where both have one."""
    own, lent = _site_packages(first), _site_packages(second)
    try:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        shutil.copy(first.parents[1] / "pyvenv.cfg", folder)
        python, packages = folder / "bin" / "python", folder / own.relative_to(first.parents[1])
        python.parent.mkdir()
        python.symlink_to(first.resolve())
        packages.mkdir(parents=True)
        lines = [f"import site; site.addsitedir({str(each)!a})\n" for each in (own, lent)]
        (packages / "joined.pth").write_text("".join(lines))
    except OSError as error:
        raise RunnerError(f"cannot write to {scratch}: {error.strerror}") from None
    return python
