"""Ways to make a graph smaller. Each offers candidates to the problem, and none loops to a fixed point."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import onnx

from triage.domain.options import Options
from triage.reduce.case import Case
from triage.reduce.problem import Problem


def simplify_options(problem: Problem) -> None:
    case = problem.case
    plain = replace(case, inputs=case.feeds, normalizations={})
    if problem.attempt([replace(plain, base_options=Options())]) is not None:
        return
    problem.attempt([plain])
    for name, default in vars(Options()).items():
        problem.attempt([replace(problem.case, base_options=replace(problem.case.base_options, **{name: default}))])


def fold_constants(problem: Problem) -> None:
    case = problem.case
    nodes = (node for node in case.leading_to(case.outputs) if case.varying.intersection(node.output))
    problem.attempt([case.keeping(nodes, problem.values)])


def drop_outputs(problem: Problem) -> None:
    def candidates(case: Case) -> Iterator[Case | None]:
        alone = [(name,) for name in case.outputs]
        all_but_one = [tuple(other for other in case.outputs if other != name) for name in case.outputs]
        for outputs in alone + all_but_one:
            narrowed = replace(case, outputs=outputs)
            yield narrowed.keeping(narrowed.leading_to(outputs), problem.values)

    problem.attempt(candidates(problem.case))


def cut_the_end(problem: Problem) -> None:
    case, values = problem.case, problem.values
    _bisect(problem, len(case.nodes), lambda count: case.keeping(case.nodes[:count], values))


def cut_the_start(problem: Problem) -> None:
    case, values = problem.case, problem.values
    _bisect(problem, len(case.nodes), lambda count: case.keeping(case.nodes[-count:], values))


def remove_nodes(problem: Problem) -> None:
    """Leaves each node out in turn: bypassed where the shapes allow, or else cut out."""
    place = 0
    while place < len(problem.case.nodes):
        case = problem.case
        node = case.nodes[place]
        upstream_too = case.keeping(case.leading_to(case.outputs, without=[node]), problem.values)
        alone = case.keeping((other for other in case.nodes if other is not node), problem.values)
        if problem.attempt([_bypassed(problem, node), upstream_too, alone]) is None:
            place += 1
        else:
            place = max(0, place + 1 - (len(case.nodes) - len(problem.case.nodes)))


def _bypassed(problem: Problem, node: onnx.NodeProto) -> Case | None:
    case, values = problem.case, {**problem.case.feeds, **problem.values}
    result = node.output[0]
    alike = (
        name
        for name in node.input
        if name in case.varying and name in values and result in values
        if (values[name].shape, values[name].dtype) == (values[result].shape, values[result].dtype)
    )
    source = next(alike, None)
    if source is None or result in case.outputs:
        return None
    nodes = []
    for other in (other for other in case.nodes if other is not node):
        rewired = onnx.NodeProto()
        rewired.CopyFrom(other)
        rewired.input[:] = [source if name == result else name for name in other.input]
        nodes.append(rewired)
    shorter = replace(case, nodes=tuple(nodes))
    return shorter.keeping(shorter.leading_to(case.outputs), problem.values)


def _bisect(problem: Problem, most: int, keep: Callable[[int], Case | None]) -> None:
    """Finds the fewest nodes that still fail, supposing that more of them fail too."""
    too_few, enough = 0, most
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if problem.attempt([keep(middle)]) is None:
            too_few = middle
        else:
            enough = middle
