"""The parameters that each release documents. Any other call is refused."""

import functools

ALWAYS = ("0", "9")
# Method: {parameters: (first release that has them, first that no longer does)}. A star marks a required one.
TOOLKIT = {
    "__init__": {"verbose verbose_file": ALWAYS},
    "config": {
        "batch_size channel_mean_value epochs reorder_channel need_horizontal_merge": ALWAYS,
        "quantized_dtype optimization_level": ALWAYS,
        "target_platform": ("1.3.2", "9"),
        "mean_values std_values": ("1.4.0", "9"),
        "quantized_algorithm mmse_epoch": ("1.6.1", "9"),
        "quantize_input_node merge_dequant_layer_and_output_node": ("1.7.1", "9"),
        "model_pruning": ("1.7.5", "9"),
    },
    "load_onnx": {"*model": ALWAYS, "inputs input_size_list outputs": ("1.7.0", "9")},
    "load_pytorch": {"*model *input_size_list": ALWAYS, "convert_engine": ("1.6.0", "1.7.0")},
    "load_tensorflow": {
        "*tf_pb *inputs *input_size_list *outputs predef_file": ALWAYS,
        "mean_values std_values": ("0", "1.4.0"),
    },
    "load_tflite": {"*model": ALWAYS},
    "build": {"do_quantization dataset pre_compile rknn_batch_size": ALWAYS},
    "export_rknn": {"*export_path": ALWAYS},
    "load_rknn": {"*path load_model_in_npu": ALWAYS},
    "init_runtime": {"target device_id perf_debug eval_mem async_mode": ALWAYS},
    "inference": {"*inputs data_type data_format inputs_pass_through": ALWAYS},
    "get_sdk_version": {},
    "list_devices": {},
    "release": {},
}


def key(version):
    return tuple(map(int, version.split(".")))


def parameters(method, version):
    spans = TOOLKIT[method].items()
    return [name for names, (first, end) in spans for name in names.split() if key(first) <= key(version) < key(end)]


def check_call(method, version, given):
    known = parameters(method, version)
    unknown = set(given) - {name.lstrip("*") for name in known}
    missing = {name[1:] for name in known if name.startswith("*")} - set(given)
    if unknown or missing:
        raise TypeError("{}() of {}: unknown {}, missing {}".format(method, version, sorted(unknown), sorted(missing)))


def documented(method):
    """Keywords only, since the manuals give no order."""

    @functools.wraps(method)
    def checked(self, **given):
        check_call(method.__name__, self.version, given)
        return method(self, **given)

    return checked
