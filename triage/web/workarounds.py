"""A bug's workarounds as the page lists them."""

from collections import Counter

from triage.domain.views import BugSummary, WorkaroundView


def workarounds_of(bug: BugSummary) -> list[tuple[WorkaroundView, int]]:
    """Each once, with how many models it mends. Those of a product that nobody reported it on are left out."""
    keyed = [((each.summary, *each.passes_on), each) for each in bug.workarounds if each.product in bug.products]
    first = dict(reversed(keyed))
    return [(first[key], count) for key, count in Counter(key for key, _ in keyed).items()]
