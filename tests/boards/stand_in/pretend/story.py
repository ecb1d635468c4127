"""The faults that the forum threads of 2020 report, each in the versions that they name."""

from .signatures import key


def check_torch_operator(kind, version):
    if kind == "aten::constant_pad_nd" and key(version) < key("1.4.0"):
        raise KeyError(kind)


def build(model, version):
    for node in model["nodes"] if model["from_onnx"] else ():
        weight = next((model["weights"][name]["shape"] for name in node["inputs"] if name in model["weights"]), ())
        if node["op"] == "Pad" and key(version) < key("1.3.2"):
            node["attributes"]["mode"] = "edge"
        if node["op"] == "PRelu" and len(weight) == 4 and weight[1] > 1 and key(version) < key("1.3.3"):
            words = "Dimensions must be equal, but are {} and 10 for 'PRelu_{}_1_1/mul' (op: 'Mul')"
            raise ValueError(words.format(weight[1], node["output"]))
        if node["op"] == "ConvTranspose" and weight[0] != weight[1] and key(version) < key("1.3.3"):
            raise ValueError("output_shape does not match filter's output channels, {} != {}".format(*weight))


def load_on_npu(model, driver):
    if key(driver) < key("1.3.3") and any(node["op"] == "ConvTranspose" for node in model["nodes"]):
        raise Exception("RKNN init failed. error code: RKNN_ERR_MODEL_INVALID")
