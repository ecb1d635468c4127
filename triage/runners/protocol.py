"""What every runner offers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from triage.domain.comparison import Distance
from triage.domain.logs import warnings_in
from triage.domain.products import Toolkit
from triage.domain.reproducer import Reproducer
from triage.domain.runs import Environment, Outcome, Run
from triage.domain.signature import Signature
from triage.domain.tensors import Array


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    parent: str = ""
    stage: str | None = None
    signature: Signature | None = None
    reason: str | None = None
    fallbacks: tuple[str, ...] = ()
    distances: tuple[Distance, ...] = ()
    log: str = ""
    seconds: float = 0.0
    outputs: tuple[Array, ...] = ()
    # Where it ran, from a runner whose environment can change under it, as a board's driver can.
    environment: Environment | None = None

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return warnings_in(self.log)

    def as_run(self, environment: Environment) -> Run:
        notes = self.fallbacks, self.warnings
        return Run(environment, self.outcome, self.parent, self.signature, self.reason, *notes)


class Runner(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def toolkit(self) -> Toolkit: ...

    @property
    def parent_id(self) -> str | None:
        """The warm process that the next run would come from. None when a new one would be started."""

    def environments(self, reported_chips: set[str]) -> list[Environment]:
        """Where it can run a bug that was reported on these chips. None at all for a board that is out."""

    def start(self) -> None:
        """Gets ready to run. Raises RunnerError if it is broken."""

    def run(self, reproducer: Reproducer, chip: str, verbose: bool = False, timeout: float | None = None) -> Result:
        """A fault of the runner's own is an `infra` result. May be called from many threads.

        A verbose log also names each rewriting rule as it fires. `timeout` replaces the usual limit on converting.
        """

    def retire(self) -> None:
        """Ends the warm process, so that the next run gets a new one."""
