"""One set of options, in the words of each 1.x release."""

from dataclasses import replace

import numpy as np
import pytest

from tests.boards.stand_in.pretend.signatures import check_call
from triage.domain.options import Options
from triage.domain.products import PRODUCTS, TOOLKIT1
from triage.domain.runs import Route
from triage.formats.loading import Unsupported
from triage.runners.healthy import healthy_reproducer
from triage.runners.toolkit1 import conversion_of

PLAIN = healthy_reproducer(TOOLKIT1)
IMAGE = Options(mean_values=((127.5,) * 3,), std_values=((127.5,) * 3,))
FOR_TOOLKIT2 = replace(
    IMAGE,
    quantized_dtype="w4a16",
    quantized_algorithm="mmse",
    quantized_method="layer",
    disable_rules=("a_rule",),
    extra_config={"compress_weight": True},
)
ENDS = {"ends.json": b'{"inputs": ["x"], "outputs": ["y"]}'}


def calls(version, options=IMAGE, quantize=False, chip="rk3399pro", torch="1.2.0", **changes):
    conversion = conversion_of(replace(PLAIN, options=options, **changes), version, chip, quantize, torch)
    return {**dict(conversion.calls), "inference": conversion.inference}, conversion


@pytest.mark.parametrize("version", [*PRODUCTS[TOOLKIT1].releases, "1.3.3"])
def test_every_call_is_one_that_the_release_documents(version):
    for route in Route:
        for options in (Options(), FOR_TOOLKIT2):
            made, _ = calls(version, options, quantize=True, route=route, files=ENDS)
            assert {"config", f"load_{route}", "build", "export_rknn"} <= made.keys()
            made["inference"]["inputs"] = []
            for method, arguments in made.items():
                check_call(method, version, arguments)


def test_the_stand_in_refuses_what_a_release_does_not_document():
    for method, version, given, cause in [
        ("config", "1.3.0", {"target_platform"}, r"unknown \['target_platform'\]"),
        ("load_pytorch", "1.4.0", {"model"}, r"missing \['input_size_list'\]"),
    ]:
        with pytest.raises(TypeError, match=cause):
            check_call(method, version, given)


def test_mean_and_std_in_the_words_of_each_release():
    assert calls("1.3.2")[0]["config"]["channel_mean_value"] == "127.5 127.5 127.5 127.5"
    assert calls("1.3.2", Options())[0]["config"]["channel_mean_value"] == "0 0 0 1"
    assert calls("1.4.0")[0]["config"]["std_values"] == [[127.5] * 3]


@pytest.mark.parametrize(
    ("version", "given", "spelled"),
    [
        ("1.6.1", "dynamic_fixed_point-i16", "dynamic_fixed_point-16"),
        ("1.7.0", "dynamic_fixed_point-16", "dynamic_fixed_point-i16"),
        ("1.3.0", "w8a8", "asymmetric_quantized-u8"),
    ],
)
def test_a_quantized_type_is_translated(version, given, spelled):
    made, conversion = calls(version, Options(quantized_dtype=given), quantize=True)
    assert (made["config"]["quantized_dtype"], conversion.fallbacks) == (spelled, ())


def test_every_option_that_a_release_lacks_is_on_the_record():
    said = " ".join(map(str, calls("1.3.2", FOR_TOOLKIT2, quantize=True)[1].fallbacks))
    assert all(name in said for name in ("w4a16", "algorithm", "method", "disable_rules", "compress_weight"))


def test_input_sizes_have_no_batch():
    assert calls("1.3.2", route=Route.PYTORCH)[0]["load_pytorch"]["input_size_list"] == [[3, 4, 4]]
    with pytest.raises(Unsupported, match="batch of 1"):
        calls("1.3.2", route=Route.PYTORCH, inputs=(np.zeros((2, 3, 4, 4), np.float32),))


def test_images_of_tensorflow_stay_channels_last():
    image = np.arange(60, dtype=np.float32).reshape(1, 4, 5, 3)
    unequal = Options(std_values=((1.0, 2.0, 4.0),))
    made, conversion = calls("1.3.2", unequal, route=Route.TENSORFLOW, files=ENDS, inputs=(image,))
    assert (made["load_tensorflow"]["input_size_list"], made["inference"]["data_format"]) == ([[4, 5, 3]], "nhwc")
    assert np.array_equal(conversion.inputs[0], image / [1, 2, 4])


def test_inputs_are_cast_only_where_no_value_changes():
    assert calls("1.4.0", Options(), inputs=(np.array([[7]]),))[0]["inference"]["data_type"] == "float32"
    with pytest.raises(Unsupported, match="does not hold"):
        calls("1.4.0", Options(), inputs=(np.array([[2**24 + 1]]),))


def test_a_chip_that_a_release_does_not_know_is_unsupported():
    with pytest.raises(Unsupported, match="rv1126"):
        calls("1.3.0", chip="rv1126")
