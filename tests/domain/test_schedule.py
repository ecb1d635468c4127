import random

import pytest

from tests.support.intermittent import play

TRIALS = 250


@pytest.mark.parametrize("rate", [0.08, 0.25])
@pytest.mark.parametrize("clustering", [0, 0.4])
@pytest.mark.parametrize("reported_as_crash", [True, False])
def test_an_intermittent_crash_gives_under_one_percent_false_changes(rate, clustering, reported_as_crash):
    seeded = random.Random(1)
    results = [play(seeded, [rate] * 4, clustering, reported_as_crash) for _ in range(TRIALS)]
    assert sum(bool(changes) for _, changes, _ in results) < TRIALS / 100
    assert not reported_as_crash or sum(status == "flaky" for status, _, _ in results) > TRIALS * 0.98


def test_a_real_fix_of_an_intermittent_crash_is_found():
    status, (change,), _ = play(random.Random(1), [0.25, 0.25, 0, 0])
    assert (status, change.kind, change.after.version) == ("fixed", "fixed", "2.3.2")


@pytest.mark.parametrize(
    ("rates", "reported_as_crash", "expected"),
    [
        ([0, 0, 0, 0], False, ("not-reproduced", 4)),
        ([0, 0, 0, 0], True, ("not-reproduced", 160)),
        ([1, 1, 1, 1], True, ("open", 20)),
        ([0, 0, 0, 1], False, ("regressed", 12)),
    ],
)
def test_steady_results_get_no_more_runs_than_they_need(rates, reported_as_crash, expected):
    status, _, runs = play(random.Random(1), rates, reported_as_crash=reported_as_crash)
    assert (status, runs) == expected
