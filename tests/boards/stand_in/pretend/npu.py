"""Executes a converted model: a list of nodes and their weights, as JSON."""

import numpy as np


def packed(array):
    return {"shape": array.shape, "hex": array.astype(np.float32).tobytes().hex()}


def unpacked(shape, hex):
    return np.frombuffer(bytes.fromhex(hex), np.float32).reshape(shape)


def conv(x, weight, bias=None, pads=(0, 0, 0, 0), strides=(1, 1), **_):
    x = np.pad(x, [(0, 0), (0, 0), (pads[0], pads[2]), (pads[1], pads[3])], "constant")
    rows, columns = ((x.shape[axis] - weight.shape[axis]) // strides[axis - 2] + 1 for axis in (2, 3))
    y = np.zeros((len(x), len(weight), rows, columns), np.float32)
    for i, j in np.ndindex(*weight.shape[2:]):
        seen = x[:, :, i :: strides[0], j :: strides[1]][:, :, :rows, :columns]
        y += np.einsum("nchw,oc->nohw", seen, weight[:, :, i, j])
    return y if bias is None else y + bias.reshape(1, -1, 1, 1)


def conv_transpose(x, weight, bias=None, strides=(1, 1), **_):
    spans = [(x.shape[axis] - 1) * strides[axis - 2] + 1 for axis in (2, 3)]
    y = np.zeros((len(x), weight.shape[1], spans[0] + weight.shape[2] - 1, spans[1] + weight.shape[3] - 1), np.float32)
    for i, j in np.ndindex(*weight.shape[2:]):
        part = np.tensordot(weight[:, :, i, j], x, (0, 1)).swapaxes(0, 1)
        y[:, :, i : i + spans[0] : strides[0], j : j + spans[1] : strides[1]] += part
    return y if bias is None else y + bias.reshape(1, -1, 1, 1)


def pad(x, pads, mode="constant", value=0.0):
    filling = {"constant_values": value} if mode == "constant" else {}
    return np.pad(x, list(zip(pads[: x.ndim], pads[x.ndim :])), mode, **filling)


OPERATORS = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "Pad": pad,
    "Relu": lambda x: np.maximum(x, 0),
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "Clip": lambda x, min=-np.inf, max=np.inf: np.clip(x, min, max),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
    "Neg": np.negative,
    "Abs": np.abs,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
}


def infer(model, inputs, data_type=None, data_format=None):
    """With the real thing's traps: channels last unless told otherwise, no casting, and flat float16 outputs."""
    values = {name: unpacked(**weight) for name, weight in model["weights"].items()}
    if len(inputs) != len(model["inputs"]) or data_format not in (None, "nhwc", "nchw"):
        raise ValueError("error code: RKNN_ERR_PARAM_INVALID")
    for array, wanted in zip(inputs, model["inputs"]):
        shape = wanted["shape"]
        if array.dtype.name != (data_type or "uint8") or array.size != np.prod(shape):
            raise ValueError("error code: RKNN_ERR_INPUT_INVALID")
        x = array.astype(np.float32).reshape(shape)
        if len(shape) == 4:
            if data_format != "nchw":
                x = x.reshape(shape[0], shape[2], shape[3], shape[1]).transpose(0, 3, 1, 2)
            if wanted["reverse"] and shape[1] == 3:
                x = x[:, ::-1]
            x = (x - np.reshape(wanted["mean"], (1, -1, 1, 1))) / np.reshape(wanted["std"], (1, -1, 1, 1))
        values[wanted["name"]] = x
    for node in model["nodes"]:
        values[node["output"]] = OPERATORS[node["op"]](*map(values.get, node["inputs"]), **node["attributes"])
    return [values[name].astype(np.float16).astype(np.float32).ravel() for name in model["outputs"]]
