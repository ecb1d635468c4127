"""Reads models with the environment's real onnx and torch."""

import onnx
from onnx import helper, numpy_helper

from . import story
from .npu import OPERATORS, packed
from .signatures import key

_SIMPLE = {"aten::relu": "Relu", "aten::sigmoid": "Sigmoid", "aten::tanh": "Tanh", "aten::neg": "Neg"}


def from_onnx(path, version):
    model = onnx.load(path)
    onnx.checker.check_model(model)
    opset, ir_version = (12, 6) if key(version) >= (1, 7, 3) else (11, 6) if key(version) >= (1, 6) else (9, 3)
    if model.opset_import[0].version > opset or model.ir_version > ir_version:
        raise ValueError("the model is too new")
    graph = model.graph
    weights = {tensor.name: packed(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type not in OPERATORS:
            raise ValueError(f"Try match {node.op_type}_{node.output[0]}:out0 failed, catch exception!")
        values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        values = {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}
        nodes.append(_node(node.op_type, node.input, node.output[0], **values))
    fed = [value for value in graph.input if value.name not in weights]
    inputs = [(value.name, [side.dim_value for side in value.type.tensor_type.shape.dim]) for value in fed]
    return _model(inputs, weights, nodes, [value.name for value in graph.output], from_onnx=True)


def from_torch(path, sizes, version):
    import torch

    module = torch.jit.load(path)
    shapes = [[1, *size] for size in sizes]
    module(*map(torch.zeros, shapes))
    graph = module.graph
    owner, *fed = (value.debugName() for value in graph.inputs())
    known, weights, nodes = {owner: module}, {}, []
    for node in graph.nodes():
        kind, names, output = node.kind(), [value.debugName() for value in node.inputs()], node.output().debugName()
        given = [known.get(name) for name in names]
        story.check_torch_operator(kind, version)
        if kind == "prim::Constant":
            known[output] = getattr(node, node.kindOf("value"))("value") if node.hasAttribute("value") else None
        elif kind == "prim::ListConstruct":
            known[output] = given
        elif kind == "prim::GetAttr":
            known[output] = getattr(given[0], node.s("name"))
            if isinstance(known[output], torch.Tensor):
                weights[output] = packed(known[output].detach().numpy())
        elif kind == "aten::_convolution":
            tensors = [names[0], *(name for name in names[1:3] if name in weights)]
            nodes.append(
                _node("ConvTranspose" if given[6] else "Conv", tensors, output, strides=given[3], pads=given[4] * 2)
            )
        elif kind == "aten::constant_pad_nd":
            left, right, top, bottom = given[1]
            nodes.append(_node("Pad", names[:1], output, pads=[0, 0, top, left, 0, 0, bottom, right]))
        else:
            nodes.append(_node(_SIMPLE[kind], names, output))
    outputs = [value.debugName() for value in graph.outputs()]
    return _model([(name, shapes[index]) for index, name in enumerate(fed)], weights, nodes, outputs, from_onnx=False)


def _node(op, inputs, output, **attributes):
    return {"op": op, "inputs": list(inputs), "output": output, "attributes": attributes}


def _model(inputs, weights, nodes, outputs, from_onnx):
    fed = [{"name": name, "shape": shape} for name, shape in inputs]
    return {"inputs": fed, "weights": weights, "nodes": nodes, "outputs": outputs, "from_onnx": from_onnx}
