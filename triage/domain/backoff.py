"""How long to wait before trying again."""

_LONGEST = 86400


def backoff(first: float, earlier_failures: int) -> float:
    """In seconds: twice as long each time, up to a day."""
    return min(first * 2.0 ** min(earlier_failures, 30), max(first, _LONGEST))
