"""A bug, with everything that its verdict is made from."""

from dataclasses import dataclass
from enum import StrEnum

from triage.domain.history import History
from triage.domain.report import Claim, Reported
from triage.domain.runs import Route


class Role(StrEnum):
    ORIGINAL = "original"
    MINIMIZED = "minimized"
    # A model that its poster calls good.
    CONTROL = "control"


@dataclass(frozen=True)
class Member:
    """A reproducer as one bug holds it."""

    reproducer_id: str
    role: Role
    route: Route
    history: History
    label: str = ""
    ops: tuple[str, ...] = ()
    input_shapes: tuple[tuple[int, ...], ...] = ()
    assumptions: tuple[str, ...] = ()
    # Of an original: its smallest form, which may be itself. None until it has been reduced.
    minimized_id: str | None = None


@dataclass(frozen=True)
class Source:
    """A report that tells of the bug."""

    reported: Reported
    report_id: int = 0
    name: str = ""
    title: str = ""
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bug:
    id: int
    title: str
    sources: tuple[Source, ...]
    members: tuple[Member, ...] = ()
    claims: tuple[Claim, ...] = ()
    not_a_bug: bool = False
    description: str = ""
    # Bugs that were split off this one, or that it was split off.
    linked: tuple[int, ...] = ()

    @property
    def reported(self) -> list[Reported]:
        return [source.reported for source in self.sources]

    @property
    def originals(self) -> list[Member]:
        return [member for member in self.members if member.role is Role.ORIGINAL]

    @property
    def reported_as_crash(self) -> bool:
        return any(reported.is_crash for reported in self.reported)
