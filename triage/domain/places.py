"""An environment as people name it: without the packages that it was built with."""

from dataclasses import dataclass, replace

from triage.domain.products import PRODUCTS, Toolkit, version_key
from triage.domain.runs import RunnerKind
from triage.errors import InputError


@dataclass(frozen=True)
class Place:
    product: str
    version: str
    runner: str = RunnerKind.SIMULATOR
    # None stands for each chip in turn.
    chip: str | None = None
    driver: str = ""

    def __str__(self) -> str:
        """As `parse` reads it."""
        where = [] if self.chip is None else [self.runner, self.chip, self.driver]
        return "/".join(filter(None, [f"{self.product}=={self.version}", *where]))

    @classmethod
    def parse(cls, spec: str) -> "Place":
        """A toolkit, and then perhaps /RUNNER/CHIP and /DRIVER."""
        name, *where = spec.strip().split("/", 3)
        toolkit = Toolkit.parse(name)
        if not where:
            return cls(toolkit.product, toolkit.version)
        if len(where) == 1 or where[0] not in list(RunnerKind):
            examples = f"{toolkit}, {toolkit}/simulator/rk3588 or {toolkit}/board/rk3588/DRIVER"
            raise InputError(f"{spec!r} does not name an environment. Write it like {examples}.")
        return cls(toolkit.product, toolkit.version, where[0], where[1].lower(), "".join(where[2:]))

    @property
    def label(self) -> str:
        where = f" on the {self.chip} {self.runner}" if self.chip else ""
        return f"{self.product} {self.version}{where}" + (f" with driver {self.driver}" if self.driver else "")

    @property
    def order(self) -> tuple[object, ...]:
        return self.product, self.runner, self.chip or "", version_key(self.version), version_key(self.driver)

    def with_a_chip(self, chip: str | None = None) -> "Place":
        """Its own, or else the given one if its product has that, or else the product's default."""
        product = PRODUCTS[self.product]
        return replace(self, chip=self.chip or (chip if chip in product.chips else product.default_chip))

    def precedes(self, other: "Place") -> bool:
        """On the same track, older in toolkit or driver, and newer in neither."""
        if (self.product, self.runner, self.chip) != (other.product, other.runner, other.chip):
            return False
        mine, theirs = ([version_key(each.version), version_key(each.driver)] for each in (self, other))
        return mine != theirs and mine[0] <= theirs[0] and mine[1] <= theirs[1]
