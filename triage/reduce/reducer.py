"""Runs the passes until none of them finds anything."""

from collections.abc import Callable

from triage.reduce import passes
from triage.reduce.problem import OutOfTime, Problem

# Those that take off the most for a check come first.
PASSES: tuple[Callable[[Problem], None], ...] = (
    passes.simplify_options,
    passes.fold_constants,
    passes.cut_the_end,
    passes.drop_outputs,
    passes.cut_the_start,
    passes.remove_nodes,
)


def reduce(problem: Problem, after_each_pass: Callable[[], None] = lambda: None) -> bool:
    """Leaves the smallest case in the problem. False if time ran out first."""
    try:
        before = None
        while problem.case is not before:
            before = problem.case
            for run_pass in PASSES:
                run_pass(problem)
                after_each_pass()
    except OutOfTime:
        return False
    return True
