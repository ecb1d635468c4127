"""Runs the passes until none of them finds anything."""

from collections.abc import Callable, Sequence

from triage.reduce import detail_passes, graph_passes, size_passes
from triage.reduce.problem import OutOfTime, Problem

Pass = Callable[[Problem], None]

# Within each stage, those that take off the most for a check come first.
GRAPH_PASSES: tuple[Pass, ...] = (
    detail_passes.simplify_options,
    graph_passes.fold_constants,
    graph_passes.cut_the_end,
    graph_passes.drop_outputs,
    graph_passes.cut_the_start,
    graph_passes.remove_nodes,
)
# What is left after these is small, though perhaps not the smallest, for under half of the checks.
QUICK_PASSES: tuple[Pass, ...] = (*GRAPH_PASSES, size_passes.shrink_everything, detail_passes.simplify_values)
ALL_PASSES: tuple[Pass, ...] = (
    *GRAPH_PASSES,
    size_passes.shrink_everything,
    size_passes.shrink_kernels,
    size_passes.shrink_input_axes,
    size_passes.shrink_sizes,
    graph_passes.share_inputs,
    detail_passes.drop_optional_inputs,
    detail_passes.drop_attributes,
    detail_passes.simplify_values,
)


def reduce(problem: Problem, passes: Sequence[Pass] = ALL_PASSES) -> bool:
    """Leaves the smallest case in the problem. False if time ran out first."""
    try:
        graph_passes.try_suspects(problem)
        before = None
        while problem.case is not before:
            before = problem.case
            for run_pass in passes:
                run_pass(problem)
    except OutOfTime:
        problem.wait()
        return False
    problem.wait()
    return True
