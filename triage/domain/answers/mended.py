"""What mending their model lets us tell a poster."""

from collections.abc import Iterator, Sequence

from triage.domain.answers.measured import Measured, in_a_row
from triage.domain.mending import Fault, Mending
from triage.domain.products import TOOLKIT2
from triage.domain.views import ReproducerView
from triage.messages import CustomerMessage

_MAX_OPS = 4


def several_faults(mendings: Sequence[Mending], originals: Sequence[ReproducerView]) -> Iterator[CustomerMessage]:
    """Where this bug holds only one piece of their model."""
    held = {each.id for each in originals}
    for mending in mendings:
        for own in (each for each in mending.faults if mending.has_several_faults and each.piece_id in held):
            faults = list(map(_operators, mending.faults))
            yield CustomerMessage("mended.several", count=len(faults), faults=faults, operators=_operators(own))


def offers(mendings: Sequence[Mending], version: str | None, has_their_weights: bool) -> Iterator[CustomerMessage]:
    """A model with made-up weights is of no use to them, so of that one only the changes are told."""
    code = "mended.offer" if has_their_weights else "mended.changes"
    for model in filter(None, (each.model_for(version) for each in mendings)):
        place, changes = model.place, [each for each in model.changes if isinstance(each, CustomerMessage)]
        if changes:
            where = {"toolkit": place.product, "version": place.version, "chip": str(place.chip)}
            yield CustomerMessage(code, changes=in_a_row(changes), **where)


def good_releases(mendings: Sequence[Mending]) -> Iterator[CustomerMessage]:
    for mending in (each for each in mendings if each.passes_on):
        yield CustomerMessage("mended.passes-on", toolkit=TOOLKIT2, versions=mending.passes_on)


def in_part(measured: Measured) -> Iterator[CustomerMessage]:
    return (CustomerMessage("mended.in-part", what=each) for each in measured.workarounds())


def _operators(fault: Fault) -> str:
    ops = list(dict.fromkeys(fault.ops))
    return " + ".join([*ops[:_MAX_OPS], *["…"] * (len(ops) > _MAX_OPS)])
