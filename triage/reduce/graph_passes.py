"""Passes that take nodes away."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import onnx

from triage.domain.graphs import names_read_by
from triage.reduce.case import Case, edited
from triage.reduce.problem import Problem

# Below this size, cutting the ends takes as few checks as guessing does.
_WORTH_GUESSING = 8
# The guesses are checked before anything has shrunk, so they are kept to a few.
_MAX_NAMED, _MAX_GUESSES, _NODES_TO_A_GUESS = 3, 12, 6
_MAX_RADIUS = 2


def try_suspects(problem: Problem) -> None:
    """Tries a few nodes alone and with their neighbours: those that the log names, then the rarest kinds.

    Networks repeat operators that are known to work, so a rare one is the likeliest to be at fault.
    """
    case = problem.case
    nodes = [node for node in case.nodes if case.varying.intersection(node.output)]
    if len(nodes) < _WORTH_GUESSING:
        return
    by_op = Counter(node.op_type for node in nodes)
    named = [node for node in nodes if {node.name, *node.output} & set(problem.named)]
    kinds = {(node.op_type, *(each.SerializeToString() for each in node.attribute)): node for node in reversed(nodes)}
    rare = sorted(kinds.values(), key=lambda node: (node.op_type not in problem.named, by_op[node.op_type]))
    groups = [*([node] for node in named[:_MAX_NAMED]), named]
    guesses = min(_MAX_GUESSES, len(nodes) // _NODES_TO_A_GUESS)
    tries = [(group, radius) for radius in range(_MAX_RADIUS + 1) for group in groups if group]
    tries += [([node], radius) for radius in (0, 1) for node in rare[: guesses // (1 + radius)]]
    problem.attempt(case.keeping(_around(group, nodes, radius), problem.values) for group, radius in tries)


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
    """Leaves out runs of nodes, halving their length down to one: bypassed if the shapes allow, or cut out."""
    length = len(problem.case.nodes) // 2
    while length:
        start = 0
        while start < len(problem.case.nodes):
            case = problem.case
            gone = case.nodes[start : start + length]
            others = case.nodes[:start] + case.nodes[start + length :]
            candidates = [
                _bypassed(problem, gone),
                case.keeping(case.leading_to(case.outputs, without=gone), problem.values),
                case.keeping(others, problem.values),
            ]
            if problem.attempt(candidates):
                # On from the node that followed the run, wherever that is now.
                start = max(0, start + len(gone) - (len(case.nodes) - len(problem.case.nodes)))
            else:
                start += length
        length //= 2


def share_inputs(problem: Problem) -> None:
    """Feeds one input in place of another of the same shape."""
    case = problem.case
    first = {(array.shape, array.dtype): name for name, array in reversed(list(case.inputs.items()))}
    same = {name: first[array.shape, array.dtype] for name, array in case.inputs.items()}
    shared = replace(case, nodes=tuple(_rewired(node, same) for node in case.nodes))
    problem.attempt([shared.keeping(shared.nodes, problem.values)])


def _around(near: list[onnx.NodeProto], nodes: list[onnx.NodeProto], radius: int) -> list[onnx.NodeProto]:
    for _ in range(radius):
        read = {name for node in near for name in names_read_by(node)}
        made = {name for node in near for name in node.output}
        near = [n for n in nodes if (read | made).intersection(n.output) or made.intersection(names_read_by(n))]
    return near


def _bypassed(problem: Problem, gone: tuple[onnx.NodeProto, ...]) -> Case | None:
    case, values = problem.case, {**problem.case.feeds, **problem.values}
    sources: dict[str, str] = {}
    for node in gone:
        for result in (name for name in node.output if name in values and name not in case.outputs):
            operands = (sources.get(name, name) for name in node.input if name in case.varying and name in values)
            wanted = values[result].shape, values[result].dtype
            if source := next((name for name in operands if (values[name].shape, values[name].dtype) == wanted), ""):
                sources[result] = source
    shorter = replace(case, nodes=tuple(_rewired(node, sources) for node in case.nodes))
    return shorter.keeping(shorter.leading_to(case.outputs), problem.values) if sources else None


def _rewired(node: onnx.NodeProto, sources: dict[str, str]) -> onnx.NodeProto:
    return edited(node, inputs=[sources.get(name, name) for name in node.input])


def _bisect(problem: Problem, most: int, keep: Callable[[int], Case | None]) -> None:
    """Finds the fewest nodes that still fail, supposing that more of them fail too."""
    too_few, enough = 0, most
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if problem.attempt([keep(middle)]):
            enough = middle
        else:
            too_few = middle
