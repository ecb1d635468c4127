"""What staff have supplied or corrected. It outranks anything read from a post."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from triage.domain.products import product_of_chip
from triage.domain.report import Reported


@dataclass(frozen=True)
class Corrections:
    """None leaves a fact as it was read."""

    product: str | None = None
    version: str | None = None
    driver: str | None = None
    chip: str | None = None
    needs_board: bool | None = None
    # These are for building reproducers, and so can be given only with a report.
    input_shapes: list[list[int]] | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    quantize: bool | None = None
    opset: int | None = None
    routes: list[str] | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def apply(self, reported: Reported) -> Reported:
        facts = {name: value for name, value in self.to_json().items() if name in vars(reported)}
        if product := self.product or product_of_chip(self.chip):
            facts.update(product=product, product_assumed=False)
        return replace(reported, **facts)
