"""Which expressions in a script are the poster's models."""

import ast
from dataclasses import dataclass
from typing import Literal

from triage.extract.slicing import Script
from triage.extract.straighten import EXPORTS, ONNX_MAKERS, TRACES
from triage.extract.syntax import (
    Definition,
    argument,
    assigned_name,
    calls_in,
    dotted,
    last_name,
    required_parameters,
    root_name,
)

_LAYER_PREFIXES = ("nn.", "torch.nn.")
_FUNCTION_PREFIXES = ("F.", "nn.functional.", "torch.nn.functional.", "torch.")
_NOT_LAYERS = ("Module", "Parameter", "ModuleList", "ModuleDict", "ParameterList")
# Functions of torch that make or move data, and so are not what a post is about.
_NOT_OPERATORS = frozenset(
    "rand randn randint zeros ones empty full tensor Tensor FloatTensor LongTensor from_numpy arange linspace "
    "load save device manual_seed no_grad allclose equal Size as_tensor eye set_printoptions".split()
)


@dataclass(frozen=True)
class Target:
    framework: Literal["pytorch", "onnx", "tensorflow"]
    label: str
    model: ast.expr
    # It is evaluated after the statements before this place.
    at: int
    # The statements that tell of it: its class, its assignment, its export.
    places: tuple[int, ...]
    example: ast.expr | None = None
    opset: ast.expr | None = None
    exported: bool = False
    traced: bool = False
    # One layer or function, not a whole model.
    bare: bool = False
    # Source that must run first.
    support: str = ""


def find_targets(script: Script) -> list[Target]:
    classes = _Classes(script)
    exported = _exported(script, classes)
    modules = _instances(script, classes, exported) or ([] if exported else _root_classes(script, classes))
    whole = exported + modules + _onnx_models(script) + _onnx_classes(script, classes)
    return whole or _layers(script) or _functions(script)


class _Classes:
    def __init__(self, script: Script) -> None:
        self.nodes: dict[str, ast.ClassDef] = {}
        self.places: dict[str, int] = {}
        for place, statement in enumerate(script.statements):
            if isinstance(statement.node, ast.ClassDef):
                self.nodes[statement.node.name], self.places[statement.node.name] = statement.node, place
        self.modules = [name for name in self.nodes if self._is_module(name)]

    def lineage(self, name: str) -> list[ast.ClassDef]:
        found = [self.nodes[name]]
        for node in found:
            bases = (self.nodes.get(dotted(base)) for base in node.bases)
            found += [base for base in bases if base and base not in found]
        return found

    def construction(self, name: str) -> ast.expr:
        """A call whose arguments are undefined names, to be filled in like any other."""
        methods = (part for node in self.lineage(name) for part in node.body if isinstance(part, ast.FunctionDef))
        initializer = next((method for method in methods if method.name == "__init__"), None)
        names = required_parameters(initializer) if initializer else []
        return ast.parse(f"{name}({', '.join(f'{each}={each}' for each in names)})", mode="eval").body

    def _is_module(self, name: str) -> bool:
        bases = [dotted(base) for node in self.lineage(name) for base in node.bases]
        return any(base == "Module" or base.startswith(_LAYER_PREFIXES) for base in bases)


def _exported(script: Script, classes: _Classes) -> list[Target]:
    targets = []
    for place, statement in enumerate(script.statements):
        for call in () if isinstance(statement.node, Definition) else calls_in(statement.node):
            model = argument(call, 0, "model", "func")
            if not model or not dotted(call.func).endswith(EXPORTS + TRACES):
                continue
            origin, bound_at = _origin(script, model, place)
            if origin is None or dotted(getattr(origin, "func", origin)).endswith(("load", *TRACES)):
                continue  # never defined, or read from a file: a posted class may still stand for it
            label = root_name(origin) if root_name(origin) in classes.nodes else root_name(model)
            label = last_name(getattr(origin, "func", origin)) if label in ("nn", "torch") else label
            places = (place, *bound_at, *([classes.places[label]] if label in classes.places else []))
            example = argument(call, 1, "args", "example_inputs")
            opset = argument(call, None, "opset_version")
            traced = dotted(call.func).endswith(TRACES)
            targets.append(Target("pytorch", label, model, place, places, example, opset, not traced, traced))
    return targets


def _origin(script: Script, model: ast.expr, place: int) -> tuple[ast.expr | None, list[int]]:
    """The expression that first made the model, through `net = net.eval()` and the like."""
    places: list[int] = []
    while root_name(model) not in ("", "nn", "torch"):
        bound = script.binding(root_name(model), place)
        if bound is None or bound in places:
            return (model if isinstance(model, ast.Call) else None), places
        node = script.statements[bound].node
        if not isinstance(node, ast.Assign):
            break
        model, place = node.value, bound
        places.append(bound)
    return model, places


def _instances(script: Script, classes: _Classes, exported: list[Target]) -> list[Target]:
    """Objects of the posted classes that are part of no other model."""
    targets = []
    for place, statement in enumerate(script.statements):
        node = statement.node
        if (name := assigned_name(node)) and isinstance(value := getattr(node, "value", None), ast.Call):
            label = root_name(value)
            is_sequence = last_name(value.func) == "Sequential"
            if (label in classes.modules and not _is_applied(value)) or is_sequence:
                places = (place, *([] if is_sequence else [classes.places[label]]))
                targets.append(_named_target(script, name if is_sequence else label, name, places))
    return _outermost(script, targets, exported)


def _is_applied(call: ast.Call) -> bool:
    """`Net()(x)` is an output, not a model."""
    return isinstance(call.func, ast.Call)


def _named_target(script: Script, label: str, name: str, places: tuple[int, ...], bare: bool = False) -> Target:
    at, example = places[0] + 1, None
    for place in range(places[0] + 1, len(script.statements)):
        if script.binding(name, place) != places[0]:
            break
        node = script.statements[place].node
        applied = (call for call in calls_in(node) if dotted(call.func) in (name, f"{name}.forward"))
        if not isinstance(node, Definition) and (call := next(applied, None)):
            at, example = place, ast.Tuple(call.args, ast.Load())
            break
    return Target("pytorch", label, ast.Name(name, ast.Load()), at, places, example, bare=bare)


def _outermost(script: Script, targets: list[Target], others: list[Target]) -> list[Target]:
    used = {
        place
        for target in targets + others
        for place in script.slice_for(ast.unparse(target.model), target.at).places
        if target in others or place != target.places[0]
    }
    return [target for target in targets if target.places[0] not in used]


def _root_classes(script: Script, classes: _Classes) -> list[Target]:
    parts = {
        name: {each.id for each in ast.walk(classes.nodes[name]) if isinstance(each, ast.Name)} - {name}
        for name in classes.modules
    }
    roots = [name for name in classes.modules if not any(name in used for used in parts.values())]
    # Beside a model that is put together from other classes, unused small ones are leftovers.
    composed = [name for name in roots if parts[name].intersection(classes.modules)]
    end = len(script.statements)
    return [
        Target("pytorch", name, classes.construction(name), end, (classes.places[name],)) for name in composed or roots
    ]


def _layers(script: Script) -> list[Target]:
    targets = []
    for place, statement in enumerate(script.statements):
        node, value = statement.node, getattr(statement.node, "value", None)
        layer = next((call for call in calls_in(value) if _is_layer(call)), None) if value else None
        if layer is None:
            continue
        label, name = last_name(layer.func), assigned_name(node)
        if name and layer is value:
            targets.append(_named_target(script, label, name, (place,), bare=True))
        else:
            applied = next((call for call in calls_in(node) if call.func is layer), None)
            example = ast.Tuple(applied.args, ast.Load()) if applied else None
            targets.append(Target("pytorch", label, layer, place, (place,), example, bare=True))
    return targets


def _is_layer(call: ast.Call) -> bool:
    name = last_name(call.func)
    is_class = dotted(call.func).startswith(_LAYER_PREFIXES) and name[:1].isupper()
    return is_class and name not in _NOT_LAYERS and not name.endswith("Loss")


def _functions(script: Script) -> list[Target]:
    """A call such as `F.pad(x, ...)`, made into a module of its tensor arguments."""
    targets = []
    for place, statement in enumerate(script.statements):
        call = getattr(statement.node, "value", None)
        if not isinstance(call, ast.Call) or not call.args:
            continue
        name = last_name(call.func)
        if dotted(call.func).removesuffix(name) not in _FUNCTION_PREFIXES or name in _NOT_OPERATORS:
            continue
        operands = [part for each in call.args for part in getattr(each, "elts", [each])]
        tensors = [each.id for each in operands if isinstance(each, ast.Name) and _is_tensor(script, each, place)]
        if tensors := list(dict.fromkeys(tensors if name in ("cat", "stack", "matmul", "bmm") else tensors[:1])):
            body = f"def forward(self, {', '.join(tensors)}):\n        return {ast.unparse(call)}"
            support = f"class PostedCall(nn.Module):\n    {body}"
            model = ast.parse("PostedCall()", mode="eval").body
            example = ast.Tuple([ast.Name(each, ast.Load()) for each in tensors], ast.Load())
            targets.append(Target("pytorch", name, model, place, (place,), example, bare=True, support=support))
    return targets


def _is_tensor(script: Script, name: ast.Name, place: int) -> bool:
    bound = script.binding(name.id, place)
    return bound is None or isinstance(getattr(script.statements[bound].node, "value", None), ast.Call)


def _onnx_models(script: Script) -> list[Target]:
    for maker in ONNX_MAKERS:
        targets = []
        for place, statement in enumerate(script.statements):
            node = statement.node
            simple = isinstance(node, ast.Assign | ast.Expr)
            call = next((call for call in calls_in(node) if last_name(call.func) == maker), None)
            if not (call and simple):
                continue
            name = assigned_name(node) if getattr(node, "value", None) is call else None
            # A named model may still be changed, as by `model.ir_version = 8`, until the name is used again.
            later = range(place + 1, len(script.statements) + 1)
            at = max(end for end in later if script.binding(name, end) == place) if name else place
            model = ast.Name(name, ast.Load()) if name else call
            targets.append(Target("onnx", name or "model", model, at, (place,)))
        if targets:
            return targets
    return []


def _onnx_classes(script: Script, classes: _Classes) -> list[Target]:
    bases = {dotted(base) for node in classes.nodes.values() for base in node.bases}
    targets = []
    for name in (name for name in classes.nodes if name not in bases and name not in classes.modules):
        calls = (call for node in classes.lineage(name) for call in calls_in(node))
        if any(last_name(call.func) in ONNX_MAKERS for call in calls):
            made = (
                call
                for statement in script.statements
                for call in (() if isinstance(statement.node, Definition) else calls_in(statement.node))
                if dotted(call.func) == name
            )
            model = next(made, None) or classes.construction(name)
            targets.append(Target("onnx", name, model, len(script.statements), (classes.places[name],)))
    return targets
