"""Hunts on real releases, among graphs that the tests choose, so that what must be found is known."""

import time
from itertools import cycle

import onnx.parser
import pytest

from tests.support.casebook import file_bug
from tests.support.desk import Desk, outcomes
from triage.domain.hunting import Recipe, Sighting
from triage.store.derived import listing
from triage.store.records import hunts
from triage.workflows.hunting import search as searching
from triage.workflows.hunting.examining import Examination
from triage.workflows.hunting.ground import Ground
from triage.workflows.hunting.hunt import Hunt
from triage.workflows.hunting.search import Search


def model(body, constants=""):
    header = '<ir_version: 8, opset_import: ["" : 17]> g (float[1, 4, 2, 2] x) => (float y)'
    return onnx.parser.parse_model(f"{header} {constants} {{ {body} }}")


HEAD = "p = ReduceMean <axes = [2, 3], keepdims = 0> (t) y = LayerNormalization <axis = -1, epsilon = 0.001> (p, s, s)"
MODELS = {
    # Both pass on 2.3.0 and fail on 2.3.2, for one reason.
    "head": model(f"t = Tanh(x) {HEAD}", "<float[4] s = {1, 2, 1, 2}>"),
    "other-head": model(f"t = Sin(x) {HEAD}", "<float[4] s = {2, 2, 1, 2}>"),
    "sound": model("y = Softmax <axis = 2> (x)"),
    # The answer is 0 or 1 by the last bit of a float.
    "threshold": model("a = Div(x, k) b = Mul(a, k) c = Less(b, x) y = Cast <to = 1> (c)", "<float k = {3.0}>"),
}


def recipe(name):
    return Recipe((1, 4, 2, 2), 17, ((name, 0),))


def ground_of(workspace, simulators):
    ground = Ground(workspace, simulators)
    ground.stored = MODELS
    return ground


def hunt_among(workspace, simulators, *names):
    """Until it has tried them and has nothing left to look into."""
    ground, recipes = ground_of(workspace, simulators), cycle(map(recipe, names))
    search = Search(ground, 0)
    search.steering.draw = lambda _: next(recipes)
    hunt = Hunt(ground, search, 0, 3600)
    start_examinations = hunt._start_examinations

    def start_or_end(pool):
        start_examinations(pool)
        if search.outcomes and not search.sightings:
            hunt._deadline = time.monotonic()

    def wait_for_examinations(run_round=search.run_round):
        time.sleep(0.05) if search.outcomes else run_round()

    hunt._start_examinations, search.run_round = start_or_end, wait_for_examinations
    return hunt.run()


@pytest.fixture(scope="module")
def hunted(toolkits, tmp_path_factory, shared_workspace):
    """A desk on which a hunt has ended, its workspace, and what the hunt came to."""
    desk = Desk(tmp_path_factory.mktemp("hunted")).borrow(toolkits, "2.3.0", "2.3.2")
    with desk.workspace() as workspace, pytest.MonkeyPatch.context() as patch:
        patch.setattr(searching, "_ROUND", len(MODELS))
        workspace.simulators, workspace.reference = shared_workspace.simulators, shared_workspace.reference
        yield desk, workspace, hunt_among(workspace, workspace.simulators, *MODELS)


def test_one_cause_is_filed_once_minimized_and_confirmed(hunted):
    desk, _, summary = hunted
    assert (summary.faults, summary.waiting, summary.outcomes["error"]) == ([], 0, 2)
    (bug,) = desk.json("list")
    assert (bug["id"], bug["status"], bug["hunted"]) == (summary.bugs[0].id, "regressed", True)
    (smallest,) = bug["reproducers"]
    assert (smallest["ops"], smallest["minimized"]) == (["ReduceMean", "LayerNormalization"], True)
    assert outcomes(smallest) == [("2.3.0", "pass", None), ("2.3.2", "error", "regressed")]


def test_the_next_hunt_goes_on_and_files_nothing_twice(hunted):
    _, workspace, _ = hunted
    assert Search(ground_of(workspace, workspace.simulators), 0).rounds == 1
    again = hunt_among(workspace, workspace.simulators, "other-head")
    assert (again.bugs, again.outcomes["error"]) == ([], len(MODELS))


def test_a_cause_that_a_bug_on_file_has_is_not_new(hunted):
    _, workspace, _ = hunted
    ground = ground_of(workspace, workspace.simulators)
    symptom = ground.look(ground.made(recipe("head"))[1], None).symptom
    examined = Examination(
        ground, Sighting(recipe("head"), ground.dated(symptom, ground.made(recipe("head"))[1], None)), tuple
    ).run([])
    assert examined.is_on_file
    assert examined.smallest.id in ground.known_ops


def test_kept_graphs_are_tried_first_on_another_release(hunted):
    _, workspace, _ = hunted
    older = ground_of(workspace, workspace.simulators[:1])
    search = Search(older, 0)
    search.steering.draw = lambda _: recipe("no-such-step")
    search.run_round()
    with workspace.database.read() as connection:
        kept = hunts.load_graphs(connection)
    assert [each.release for each in kept if each.recipe == recipe("sound")] == [older.release]


def test_hunted_bugs_stand_behind_a_customers(hunted):
    desk, workspace, summary = hunted
    theirs = file_bug(workspace.database, "A customer's own", {"2.3.0": "mismatch"})
    table = desk.run("list").stdout
    assert "A customer's own" in table
    assert "ReduceMean" not in table
    assert "1 more (1 regressed)" in table
    with workspace.database.read() as connection:
        [page] = listing.bugs_by_track(connection, listing.Filter()).values()
    assert page == [theirs, summary.bugs[0].id]


def test_a_seed_decides_what_is_tried(hunted):
    _, workspace, _ = hunted

    def tried(seed):
        ground, recipes = ground_of(workspace, workspace.simulators), []
        ground.made = lambda each: recipes.append(repr(each))
        search = Search(ground, seed)
        search._due.clear()
        search.run_round()
        return sorted(recipes)

    assert tried(1) == tried(1) != tried(2)


@pytest.mark.parametrize("minutes", ["0", "-1", "nan"])
def test_bad_minutes_are_refused(desk, minutes):
    assert "--minutes must be a number above 0" in desk.run("hunt", "--minutes", minutes, status=2).stderr
