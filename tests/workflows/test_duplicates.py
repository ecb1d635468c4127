"""Finding duplicates in a large corpus."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.support.evidence import bug, member, place, runs
from tests.support.shown import documents
from tests.worker.records import Written
from triage.domain.advice import Advised, Workaround
from triage.domain.duplicates import Traits, likeness
from triage.domain.signature import Signature
from triage.messages import verbatim
from triage.store.records import merges
from triage.workflows.bugs import duplicates
from triage.workflows.bugs.verdicts import conclude


def test_bugs_that_all_look_alike_are_each_loaded_once(desk, monkeypatch):
    loads, real = Counter(), duplicates.load_bugs
    monkeypatch.setattr(duplicates, "load_bugs", lambda connection, ids: loads.update(ids) or real(connection, ids))
    with desk.workspace() as workspace:
        ids = [Written(workspace.database, number).ran("2.3.0", "mismatch", 1).id for number in range(1, 13)]
        with workspace.database.write() as connection:
            conclude(connection, ids)
            assert {len(bug["similar"]) for bug in documents(connection).values()} == {11}
    assert loads == Counter(ids)


def test_only_a_bug_that_has_changed_is_compared_again(desk, monkeypatch):
    asked, real = [], merges.neighbours
    monkeypatch.setattr(merges, "neighbours", lambda *given: asked.append(given[1]) or real(*given))
    with desk.workspace() as workspace:
        bugs = [Written(workspace.database, number).ran("2.3.0", "mismatch", 1) for number in (1, 2, 3)]
        for _ in range(2):
            asked.clear()
            with workspace.database.write() as connection:
                conclude(connection, [bug.id for bug in bugs])
            bugs[1].ran("2.3.2", "mismatch", 1)
    assert asked == [2]


def test_suggestions_stay_put_among_more_lookalikes_than_are_compared(desk, monkeypatch):
    monkeypatch.setattr(merges, "_MAX_NEIGHBOURS", 2)
    with desk.workspace() as workspace:
        bugs = [Written(workspace.database, number).ran("2.3.0", "mismatch", 1) for number in range(1, 7)]

        def similar_after(ids):
            with workspace.database.write() as connection:
                conclude(connection, ids)
                return {key: [each["id"] for each in bug["similar"]] for key, bug in documents(connection).items()}

        found = similar_after([bug.id for bug in bugs])
        assert (found[1], found[6]) == ([2, 3, 4, 5, 6], [1, 2])
        bugs[0].ran("2.5.0", "pass", 1)
        assert similar_after([1]) == found
        # A new build supersedes the failure, and with it what the first bug had in common with the others.
        bugs[0].ran(replace(place("2.3.0"), build="1" * 64, built_at=2e9), "pass", 1)
        found = similar_after([1])
        assert (found[1], found[6]) == ([], [2])


@pytest.mark.parametrize(
    ("on_2_3_0", "rule", "is_sure"), [("pass", "a", True), ("error", "a", False), ("pass", "b", None)]
)
def test_a_stock_error_with_the_same_history_and_the_same_cure_is_one_bug(on_2_3_0, rule, is_sure):
    stock = Signature("build", "InvalidArgument", "Session.run", message="[ONNXRuntimeError] : _ : Got: _ Expected: _")

    def traits(number, ops, earlier, cure):
        original = member(
            runs("2.3.0", earlier, signature=stock if earlier == "error" else None),
            runs("2.3.2", "error", signature=stock),
        )
        passes = {Workaround("rules", verbatim(cure), "variant", (cure,)): frozenset([place("2.3.2")])}
        original = replace(original, reproducer_id=ops[1], ops=ops, structure=ops[1], advised=Advised(passes=passes))
        one = bug(original)
        return Traits(replace(one, id=number, sources=(replace(one.sources[0], report_id=number),)))

    found = likeness(traits(1, ("Mul", "Relu"), "pass", "a"), traits(2, ("Add", "Sub"), on_2_3_0, rule))
    assert (found and found.sure) == is_sure
