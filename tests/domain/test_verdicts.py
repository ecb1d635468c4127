from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.evidence import SIGNATURES, bug, member, place, runs
from triage.domain.bug import Role, Source
from triage.domain.claims import check_claim
from triage.domain.report import Claim, ClaimKind, Reported
from triage.domain.runs import Outcome, Route, Run
from triage.domain.schedule import shortfalls
from triage.domain.signature import Signature
from triage.domain.status import verdict_of
from triage.domain.viewing import view_of

OLD, MIDDLE, NEW = "2.3.0", "2.3.2", "2.5.0"
FLAKY = runs(OLD, "crash") + runs(OLD, "pass", 20)


def status(*groups, **reported):
    return verdict_of(bug(member(*groups), **reported)).status


def changes(*groups):
    return {where.label: change.kind for where, change in member(*groups).history.changes.items()}


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([], "needs-runner"),
        ([runs(OLD, "pass", 1)], "not-reproduced"),
        ([runs(OLD, "error", 1)], "open"),
        ([runs(OLD, "error"), runs(NEW, "pass")], "fixed"),
        ([runs(OLD, "pass"), runs(NEW, "error")], "regressed"),
        ([runs(OLD, "pass"), runs(MIDDLE, "error"), runs(NEW, "error", 1)], "regressed"),
        ([runs(OLD, "pass"), runs(MIDDLE, "error"), runs(NEW, "pass")], "fixed"),
        ([runs(OLD, "error"), runs(MIDDLE, "pass"), runs(NEW, "pass", 1)], "fixed"),
        ([runs(OLD, "error"), runs(MIDDLE, "pass"), runs(NEW, "error", 1)], "open"),
        # Too few runs, or too few parents, on either side.
        ([runs(OLD, "error", 4), runs(NEW, "pass")], "open"),
        ([runs(OLD, "error"), runs(NEW, "pass", 4)], "open"),
        ([runs(OLD, "error"), runs(NEW, "pass", 50, parents=1)], "open"),
        ([runs(OLD, "pass", 4), runs(NEW, "error")], "open"),
        # By version, not as text.
        ([runs("2.10.0", "pass"), runs("2.9.0", "error")], "fixed"),
        # Outcomes that say nothing.
        ([runs(OLD, "error"), runs(NEW, "infra")], "open"),
        ([runs(OLD, "pass"), runs(NEW, "unsupported")], "not-reproduced"),
        ([runs(OLD, "inconclusive")], "needs-runner"),
        ([runs(OLD, "error"), runs(NEW, "pass"), runs(NEW, "infra")], "fixed"),
        # Flakiness.
        ([FLAKY], "flaky"),
        ([runs(OLD, "crash"), runs(OLD, "error")], "flaky"),
        ([FLAKY, runs(NEW, "pass", 99, 10)], "flaky"),
        ([FLAKY, runs(NEW, "pass", 100, 9)], "flaky"),
        ([FLAKY, runs(NEW, "pass", 100, 10)], "fixed"),
        ([FLAKY, runs(MIDDLE, "crash"), runs(NEW, "pass")], "flaky"),
        ([FLAKY, runs(NEW, "crash")], "open"),
        ([runs(OLD, "crash", 1), runs(OLD, "pass", 99), runs(NEW, "pass", 100, 10)], "flaky"),
    ],
)
def test_status(groups, expected):
    assert status(*groups) == expected


def test_a_reported_crash_gets_forty_runs():
    crash = (SIGNATURES["crash"],)
    assert status(runs(NEW, "pass", 39), signatures=crash) == "needs-runner"
    assert status(runs(NEW, "pass", 40), signatures=crash) == "not-reproduced"


def test_staff_and_a_missing_model_come_first():
    assert verdict_of(bug()).status == "needs-info"
    assert verdict_of(bug(member(runs(OLD, "error"), role=Role.CONTROL))).status == "needs-info"
    assert verdict_of(replace(bug(member(runs(OLD, "error"))), not_a_bug=True)).status == "not-a-bug"


def test_only_originals_decide():
    fixed, failing = (runs(OLD, "error"), runs(NEW, "pass")), (runs(OLD, "error"), runs(NEW, "error"))
    assert verdict_of(bug(member(*fixed), member(*failing))).status == "partly-fixed"
    assert verdict_of(bug(member(*fixed), member(runs(NEW, "pass")))).status == "fixed"
    for role in (Role.MINIMIZED, Role.CONTROL):
        assert verdict_of(bug(member(*fixed), member(*failing, role=role))).status == "fixed"


def test_tracks_never_mix():
    first_product = place("1.3.0", product="rknn-toolkit", chip="rk3399pro")
    assert status(runs(NEW, "pass"), product="rknn-toolkit") == "needs-runner"
    assert status(runs(first_product, "error"), runs(NEW, "pass"), product="rknn-toolkit") == "open"
    assert changes(runs(OLD, "error"), runs(place(NEW, chip="rk3566"), "pass")) == {}
    assert changes(runs(OLD, "error"), runs(place(NEW, driver="0.9.8"), "pass")) == {}
    assert status(runs(NEW, "pass"), runs(place(NEW, chip="rk3566"), "error"), chip="rk3566") == "open"


def test_a_board_bug_needs_a_board_unless_it_shows_without_one():
    assert status(runs(NEW, "pass"), needs_board=True) == "needs-runner"
    assert status(runs(NEW, "mismatch"), needs_board=True) == "open"
    assert status(runs(place(NEW, "0.9.8"), "pass"), needs_board=True) == "not-reproduced"


def test_of_several_reported_tracks_the_worst_measured_one_counts():
    both = bug(member(runs(OLD, "error"), runs(NEW, "pass"), runs(place(NEW, chip="rk3566"), "error")))
    more = (Source(Reported("rknn-toolkit")), Source(Reported("rknn-toolkit2", chip="rk3566")))
    assert verdict_of(replace(both, sources=both.sources + more[:1])).status == "fixed"
    assert verdict_of(replace(both, sources=both.sources + more)).status == "open"


def test_a_different_failure_is_a_change_and_an_unknown_part_is_not():
    other = Signature("build", "ValueError", "IRGraph.remove_node")
    assert changes(runs(OLD, "error"), runs(NEW, "error", signature=other)) == {NEW: "changed"}
    assert changes(runs(OLD, "error"), runs(NEW, "crash")) == {NEW: "changed"}
    assert changes(runs(OLD, "error"), runs(NEW, "error", signature=Signature("build", "KeyError"))) == {}


def test_a_change_gives_its_range_and_the_dependencies_that_differ():
    before, after = (
        place("2.2.0", packages={"onnx": "1.14", "six": "1"}),
        place(NEW, packages={"onnx": "1.16", "six": "1"}),
    )
    fixed = member(runs(before, "error"), runs(after, "pass"))
    change = fixed.history.changes[after]
    assert (change.untested_between, change.dependencies) == (("2.3.0", "2.3.2"), {"onnx": ("1.14", "1.16")})
    assert "after 2.2.0 and by 2.5.0" in str(verdict_of(bug(fixed)).summary)


def test_a_rebuilt_release_supersedes_the_old_build_and_is_never_pooled_with_it():
    rebuilt = place(NEW, build="b", built_at=1)
    assert status(runs(OLD, "error"), runs(NEW, "pass"), runs(rebuilt, "error", 1)) == "open"
    assert status(runs(OLD, "error"), runs(NEW, "pass", 3), runs(rebuilt, "pass", 3)) == "open"
    assert status(runs(OLD, "error"), runs(NEW, "pass"), runs(rebuilt, "infra")) == "fixed"


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([(OLD, "1.0", "error"), (NEW, "1.0", "pass")], "toolkit"),
        ([(OLD, "1.0", "error"), (OLD, "2.0", "pass")], "driver"),
        ([(OLD, "1.0", "error"), (NEW, "2.0", "pass")], "toolkit and driver"),
        ([(OLD, "1.0", "error"), (NEW, "1.0", "error"), (NEW, "2.0", "pass")], "driver"),
        ([(OLD, "2.0", "error"), (NEW, "1.0", "error"), (NEW, "2.0", "pass")], "toolkit and driver"),
        ([(OLD, "2.0", "error"), (NEW, "1.0", "pass")], None),
    ],
)
def test_a_change_names_what_moved(cells, cause):
    history = member(*(runs(place(version, driver), outcome) for version, driver, outcome in cells)).history
    assert [change.cause for change in history.changes.values()] == ([cause] if cause else [])


@pytest.mark.parametrize(
    ("kind", "groups", "details", "expected"),
    [
        ("fixed", [runs(OLD, "error"), runs(NEW, "pass")], {}, "confirmed"),
        ("promised", [runs(OLD, "error"), runs(MIDDLE, "pass"), runs(NEW, "pass", 1)], {}, "confirmed"),
        ("fixed", [runs(OLD, "error"), runs(NEW, "error", 1)], {}, "contradicted"),
        ("fixed", [runs(OLD, "error"), runs(NEW, "crash")], {}, "unverified"),
        ("fixed", [runs(NEW, "pass")], {}, "unverified"),
        ("fixed", [runs(OLD, "error"), runs(MIDDLE, "pass")], {}, "unverified"),
        ("fixed", [runs(OLD, "error"), runs(NEW, "inconclusive")], {}, "unverified"),
        ("fixed", [FLAKY, runs(NEW, "pass")], {}, "unverified"),
        ("fixed", [runs(OLD, "error"), runs(NEW, "pass")], {"product": "rknn-toolkit"}, "unverified"),
        ("fixed", [runs(OLD, "error"), runs(NEW, "pass")], {"route": Route.PYTORCH}, "unverified"),
        ("fixed", [runs(OLD, "error"), runs(NEW, "error")], {"needs_driver": True}, "unverified"),
        ("fixed", [runs(place(NEW, "1"), "error"), runs(place(NEW, "2"), "pass")], {"needs_driver": True}, "confirmed"),
        ("fails", [runs(NEW, "error", 1)], {}, "confirmed"),
        ("fails", [runs(NEW, "pass")], {}, "unverified"),
        ("fails", [runs(OLD, "error"), runs(NEW, "pass")], {}, "contradicted"),
        ("works", [runs(NEW, "pass", 1)], {}, "confirmed"),
        ("works", [runs(NEW, "mismatch", 1)], {}, "contradicted"),
    ],
)
def test_claims(kind, groups, details, expected):
    claim = replace(Claim(ClaimKind(kind), "rknn-toolkit2", NEW, "quote"), **details)
    assert check_claim(claim, bug(member(*groups))) == expected


PLACES = st.builds(
    place,
    st.sampled_from([OLD, MIDDLE, NEW]),
    st.sampled_from([None, None, "1.0", "2.0"]),
    build=st.sampled_from("aab"),
)
GROUPS = st.builds(
    runs,
    PLACES,
    st.sampled_from(["pass", "pass", "error", "crash", "mismatch", "infra", "unsupported"]),
    st.sampled_from([1, 4, 5, 5, 100]),
    st.sampled_from([1, 2, 10]),
    st.sampled_from([None, None, Signature("load", "ValueError")]),
)
RUNS = st.lists(GROUPS, max_size=7).map(lambda groups: [run for group in groups for run in group])
CLAIMS = [Claim(kind, "rknn-toolkit2", MIDDLE, "quote") for kind in ClaimKind]


@given(RUNS, st.randoms(use_true_random=True))
def test_the_order_in_which_runs_arrive_changes_nothing(all_runs, random):
    shuffled = random.sample(all_runs, len(all_runs))
    assert view_of(bug(member(all_runs), claims=CLAIMS)) == view_of(bug(member(shuffled), claims=CLAIMS))


@given(RUNS, PLACES)
def test_an_infra_run_changes_no_status_change_or_claim(all_runs, where):
    before, after = member(all_runs), member(all_runs, [Run(where, Outcome.INFRA, "parent")])
    assert verdict_of(bug(before)).status == verdict_of(bug(after)).status
    assert before.history.changes == after.history.changes
    assert [check_claim(each, bug(before)) for each in CLAIMS] == [check_claim(each, bug(after)) for each in CLAIMS]


@given(RUNS)
@example(runs(OLD, "error") + runs(NEW, "pass"))
@example(runs(OLD, "pass") + runs(NEW, "error"))
@example(FLAKY + runs(NEW, "pass", 100, 10))
def test_every_change_rests_on_enough_runs_on_one_track(all_runs):
    history = member(all_runs).history
    for change in history.changes.values():
        assert change.before.track == change.after.track
        for side, fails in ((change.before, change.kind != "regressed"), (change.after, change.kind != "fixed")):
            agreeing = [
                r for r in all_runs if r.environment == side and (r.outcome.fails if fails else r.outcome == "pass")
            ]
            least = (100, 10) if history.is_flaky and not fails else (5, 2)
            assert len(agreeing) >= least[0]
            assert len({run.parent for run in agreeing}) >= least[1]
    found = verdict_of(bug(member(all_runs))).status
    assert found not in ("fixed", "regressed") or found in [change.kind for change in history.changes.values()]


@given(RUNS)
def test_claims_never_move_the_status(all_runs):
    assert verdict_of(bug(member(all_runs))) == verdict_of(bug(member(all_runs), claims=CLAIMS))


def stand_in_for_wrong_values(*groups):
    stand_in = replace(member(*groups), stand_in=True)
    return bug(stand_in, signatures=(SIGNATURES["mismatch"],)), stand_in


def test_a_stand_ins_other_failure_is_told_only_of_the_releases_that_have_it():
    theirs, _ = stand_in_for_wrong_values(runs("2.3.0", "timeout", 1), runs("2.3.2", "pass", 1))
    assert str(verdict_of(theirs).summary).endswith("fails in another way on 2.3.0.")


@pytest.mark.parametrize(("outcome", "is_repeated"), [("timeout", False), ("error", False), ("mismatch", True)])
def test_only_a_stand_in_that_fails_as_reported_is_repeated(outcome, is_repeated):
    theirs, stand_in = stand_in_for_wrong_values(runs("2.3.0", outcome, 1), runs("2.3.2", "pass", 1))
    due = shortfalls(stand_in.history, [place("2.3.0"), place("2.3.2")], theirs.role_in_runs(stand_in), False)
    assert len(due) == (2 if is_repeated else 0)


def test_an_error_that_ends_a_verdict_has_one_full_stop():
    failure = Signature("build", "ValueError", line="Please fix the model.")
    assert str(verdict_of(bug(member(runs(OLD, "error", signature=failure)))).summary).endswith("the model.")
