import json

import numpy as np

from pretend import story
from pretend.runtime import Runtime, logged
from pretend.signatures import documented, key

_OLD_TYPES = ("asymmetric_quantized-u8", "dynamic_fixed_point-8", "dynamic_fixed_point-16")
_NEW_TYPES = ("asymmetric_quantized-u8", "dynamic_fixed_point-i8", "dynamic_fixed_point-i16")


class RKNN(Runtime):
    _config = None

    @documented
    def config(self, **given):
        if "channel_mean_value" in given and "mean_values" in given:
            raise ValueError("channel_mean_value and mean_values exclude each other")
        if not isinstance(given.get("target_platform", []), list):
            raise ValueError("target_platform must be a list")
        if given.get("quantized_dtype", _OLD_TYPES[0]) not in (_OLD_TYPES, _NEW_TYPES)[key(self.version) >= (1, 7)]:
            raise ValueError("no such quantized_dtype")
        self._config = given

    @logged("loading onnx model")
    def load_onnx(self, model):
        from pretend import loaders

        self._model = loaders.from_onnx(model, self.version)

    @logged("loading pytorch model")
    def load_pytorch(self, model, input_size_list, convert_engine=None):
        from pretend import loaders

        self._model = loaders.from_torch(model, input_size_list, self.version)

    @logged("building RKNN model")
    def build(self, do_quantization=True, dataset="dataset.txt"):
        config, inputs = self._config or {}, self._model["inputs"]
        self._model["chip"] = config.get("target_platform", ["rk1808"])[0]
        # Unless it is told not to, it reverses the channels.
        orders = config.get("reorder_channel", "#".join(["2 1 0"] * len(inputs))).split("#")
        assert len(orders) == len(inputs), "reorder_channel needs an entry for each input"
        for index, wanted in enumerate(inputs):
            wanted.update(reverse=orders[index] == "2 1 0", mean=[0], std=[1])
            if "channel_mean_value" in config:
                *mean, std = map(float, config["channel_mean_value"].split("#")[index].split())
                assert len(mean) == wanted["shape"][1], "channel_mean_value needs a mean for each channel"
                wanted.update(mean=mean, std=[std])
            elif "mean_values" in config:
                wanted.update(mean=config["mean_values"][index], std=config["std_values"][index])
        if do_quantization:
            self._read_calibration(dataset, config.get("batch_size", 100))
        story.build(self._model, self.version)

    @logged("exporting RKNN model")
    def export_rknn(self, export_path):
        with open(export_path, "w") as file:
            json.dump(self._model, file)

    def _read_calibration(self, dataset, batch):
        with open(dataset) as file:
            samples = [line.split() for line in file]
        assert batch <= len(samples) or key(self.version) >= (1, 6, 1), "the batch is larger than the data set"
        shapes = [each["shape"] for each in self._model["inputs"]]
        wanted = [[shape[0], *shape[2:], shape[1]] if len(shape) == 4 else shape for shape in shapes]
        for sample in samples:
            assert [list(np.load(path).shape) for path in sample] == wanted, "samples must have their channels last"
