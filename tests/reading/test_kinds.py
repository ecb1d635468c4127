"""What a post asks of us, and what we ask of it. The expected readings are model-labelled."""

import pytest

from tests.reading.samples import report_of
from triage.domain.report import Report, Unfetched
from triage.messages import CustomerMessage, verbatim
from triage.reading.asks import what_to_ask
from triage.reading.readers import read

LAYER = "\n```\nm = nn.Softplus()\n```\n"
BUILD_ERROR = "\nE build: Traceback (most recent call last):\nKeyError: 'neck_3'\n"
KINDS = {
    "bug": [
        "How do I get rid of this?" + BUILD_ERROR,
        "pip install gave ModuleNotFoundError: yaml at first, which I mended. Now:" + BUILD_ERROR,
        "I mended an ImportError, and now the outputs are wrong." + LAYER,
        "Please add a fix, the outputs of Resize are wrong.",
        "Outputs are wrong without quantization, and with int8 too.",
        "Is this layer not supported? It fails to build." + LAYER,
        "E load_pytorch: KeyError: 'aten::softplus'" + LAYER,
        "The build is slow and then it crashes.",
        "安装新版本后转换报错",
        "转换报错了，是不是有不支持的地方？",
        "这是什么原因？\n[图片]",
        "Softmax 的问题",
        "Loading my model throws. Is it a problem with my install?",
        "转换报错\n配置里写着 RK3562 不支持",
        "跑一晚上内存一直涨，有人遇到过吗？",
    ],
    "accuracy": [
        "After int8 quantization the accuracy drops by half.",
        "不量化正常，量化之后结果不对" + LAYER,
        "自己训的检测模型转完以后识别不到行人",
        "My detector gives no detections on the board.",
    ],
    "performance": [
        "Why is the NPU slower than the CPU for my network?",
        "The numbers match, but inference takes too long." + LAYER,
        "结果没问题，就是单帧耗时太长",
        "GRU 跑在 CPU 上了",
        "This layer is placed on the CPU, though the manual has it on the NPU." + LAYER,
        "What is this line?\nI RKNN: [1:2:3.4] Gelu: Shape not support Target:NPU, turn to Target:CPU implement.",
    ],
    "unsupported": [
        "Is GridSample supported?",
        "rv1106 是否支持动态输入",
        "转换报错，提示不支持 NonZero 算子",
        "E load_pytorch: ValueError: The following operators are not implemented: ['aten::roll']",
        "E RKNN: [1:2:3.4] Unsupport CPU op: Erf in this librknnrt.so",
    ],
    "environment": [
        'CANNOT LINK EXECUTABLE "./demo": library "librga.so" not found',
        "ImportError: libxcb.so.1: cannot open shared object file",
        "ERROR: No matching distribution found for tf-estimator-nightly",
        "E load_onnx: AttributeError: module 'numpy' has no attribute 'bool'",
        "whl 包安装失败",
        "Is Windows supported?",
        "E init_runtime: Connect to Device Failure (-1)",
        "照着文档构建镜像失败了",
        "Error relocating /lib/librknnrt.so: __isinf: symbol not found",
        "main.cc: undefined reference to `rknn_init'",
    ],
    "version-mismatch": ["E RKNN: [1:2:3.4] Invalid RKNN model version 6"],
    "question": [
        "How do I read the outputs as floats in C?",
        "请问两个模型怎么共用一个核？",
        "Where is the list of supported operators?",
        "mean 应该填 RGB 还是 BGR？",
    ],
    "feature-request": [
        "Request for a way to query the outputs in Python",
        "Newer numpy\nWould it be possible to raise the pin?",
        "Add an example for audio networks",
        "Could you add wheels for Python 3.14?",
        "希望官方提供一个语音识别的例子",
        "新版本啥时候发布",
        "能否提供 musl 版本的运行库\n现在的库一加载就报错",
    ],
    "other": [
        "A tutorial\nI wrote one for this board. It covers setup. It lists common problems. Enjoy.",
        "Thanks for the toolkit.",
        "人脸门禁方案出售\n平台 速度 精度",
    ],
}


def reading_of(text):
    return read(report_of(text))


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind, texts in KINDS.items() for text in texts])
def test_the_kind_rests_on_the_posts_words(kind, text):
    reading = reading_of(text)
    [fact] = [each for each in reading.facts if each.name == "kind"]
    assert reading.kind == fact.value == kind
    assert fact.quote in text and (fact.quote or kind in ("bug", "other"))


def test_a_model_with_no_words_is_a_bug():
    assert read(Report("key", "source", "", b"", attachments={"net.onnx": b""})).kind == "bug"


def test_a_question_tells_of_no_symptom_and_no_failing_version():
    reading = reading_of("With rknn-toolkit2 2.3.0, how do I read the outputs as floats?")
    assert (reading.reported.signatures, reading.claims) == ((), ())


@pytest.mark.parametrize(
    "text",
    [
        "With `rknn-toolkit2 version: 2.2.0` all is good.\n\nWith `rknn-toolkit2 version: 2.3.2` the build stops.",
        "Before:\nI rknn-toolkit2 version: 2.2.0\nI rknn building done.\nNow:\nI rknn-toolkit2 version: 2.3.2"
        + BUILD_ERROR,
        "2.2.0 是正常的：\nI rknn-toolkit2 version: 2.2.0\n升级后结果不对：\nI rknn-toolkit2 version: 2.3.2",
        "Converted with rknn-toolkit2 2.3.2, and it fails here:\nW rknn-toolkit-lite2 version: 2.2.0",
    ],
)
def test_the_reported_version_is_the_one_that_fails(text):
    assert reading_of(text).reported.version == "2.3.2"


def test_a_version_that_works_is_not_also_said_to_fail():
    text = "With `rknn-toolkit2 version: 2.2.0` all is good.\n\nWith `rknn-toolkit2 version: 2.3.2` the build stops."
    assert {(each.kind, each.version) for each in reading_of(text).claims} == {("works", "2.2.0"), ("fails", "2.3.2")}


@pytest.mark.parametrize(
    ("words", "toolkit", "runtime", "driver"),
    [
        ("sdk version: 2.3.2 (0123abcde@2025-01-01) driver version: 0.9.2", None, "2.3.2", "0.9.2"),
        ("toolkit2 2.3.0, librknnrt.so 1.6.0", "2.3.0", "1.6.0", None),
        ("板子上是 1.5.2 的 rknnrt", None, "1.5.2", None),
        ("运行库版本是 2.2.0", None, "2.2.0", None),
        ("D RKNNAPI:   DRV: rknn_server: 1.4.0 (0123abc build: 2022)", None, "1.4.0", None),
        ("I copied runtime 2.3.0 over.\nI RKNN: librknnrt version: 1.4.0 (0123abcde@2022)", None, "1.4.0", None),
        ("onnxruntime 1.6.0 and ONNX Runtime 1.7.0", None, None, None),
    ],
)
def test_the_runtime_is_neither_the_toolkit_nor_the_driver(words, toolkit, runtime, driver):
    reading = reading_of(f"It fails.\n{words}")
    assert (reading.reported.version, reading.runtime, reading.reported.driver) == (toolkit, runtime, driver)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Does RK3588 support GRU and LSTM?", ("GRU", "LSTM")),
        ("Does the toolkit support RK3528?", ("rk3528",)),
        ("Does the whisper demo support RK3562?", ()),
        ("RV1126B 支持吗", ("rv1126b",)),
        ("My model has an Einsum, is that supported?", ("Einsum",)),
        ("Conv is supported, but torch.roll is not supported.", ("aten::roll",)),
        ("ValueError: The following operators are not implemented: ['aten::a', 'aten::b']", ("aten::a", "aten::b")),
        ("E RKNN: unsupport cpu Max op, op name: Max:/head/Relu", ("Max",)),
        ("Resize gives wrong values on RK3566.", ()),
    ],
)
def test_what_support_is_asked_about(text, names):
    assert reading_of(text).asked_about == names


SETTING = "\ntoolkit2 2.3.2, RK3588"


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("转换失败，见截图", ["ask.model", "ask.log-as-text", "ask.version", "ask.chip"]),
        ("On the board the values are wrong." + SETTING, ["ask.model", "ask.log", "ask.driver"]),
        ("模型涉密，不方便提供" + SETTING + BUILD_ERROR, []),
        ("Conv fails, and I am not allowed to share the model." + SETTING + BUILD_ERROR, ["read-ask.shapes"]),
        ("The mobilenet of the model zoo fails." + SETTING + BUILD_ERROR, []),
        ("It crashes with no error message." + SETTING, ["ask.model"]),
        ("With a small model, rknn_create_mem crashes." + SETTING, ["read-ask.output"]),
        ("https://git.test/net.py does not convert." + SETTING + BUILD_ERROR, ["read-ask.exported-model"]),
        ("Softmax is slow." + SETTING, ["read-ask.shapes"]),
        ("pip install fails", ["read-ask.output", "ask.version"]),
        ("ERROR: No matching distribution found for torch" + SETTING, []),
        ("E RKNN: Invalid RKNN model version 6" + SETTING, ["read-ask.runtime"]),
        ("Installing the toolkit\nI get an error there.", ["read-ask.output", "ask.version"]),
        ("The tflite model does not convert." + SETTING + BUILD_ERROR, ["ask.model-file"]),
        ("rknn_server 不支持 RV1106 吗？", []),
        ("Is GridSample supported?", []),
        ("How do I use two cores?", []),
    ],
)
def test_only_what_is_missing_and_would_help_is_asked_for(text, asks):
    assert [each.code for each in what_to_ask(reading_of(text), [], [])] == asks


def test_a_linked_model_is_asked_for_by_name_and_the_vendors_files_never():
    links = ["https://files.test/net.zip", "https://sdk.test/l/1", "https://github.com/airockchip/zoo/blob/main/a.onnx"]
    log = f"\nE RKNN: failed, update to the latest toolkit2 and runtime from: {links[1]}"
    reading = reading_of(f"{links[0]} and {links[2]} fail.{SETTING}{log}")
    problem = verbatim("for staff")
    asks = what_to_ask(reading, [problem], [Unfetched(link, verbatim("offline")) for link in links])
    assert asks == [problem, CustomerMessage("ask.unfetched-file", name=links[0])]


def test_trouble_with_the_board_itself_gets_no_request_for_a_model():
    asks = what_to_ask(reading_of("程序退出后 NPU 一直被占用，主板卡死"), [], ())
    assert "read-ask.output" in [each.code for each in asks]
    assert "ask.model" not in [each.code for each in asks]


def test_a_layers_name_in_a_warning_does_not_blame_its_operator_for_a_crash():
    log = "The step stops here.\n   neck.0.conv.weight   1.2   30.5\nSegmentation fault (core dumped)"
    assert reading_of(log).reported.operators == ()


def test_a_bare_layer_with_keras_arguments_is_keras():
    code = "```\nm = Sequential()\nm.add(GRU(8, return_sequences=True, input_shape=(4, 3)))\n```"
    assert [each.snippet.framework for each in reading_of(f"It fails.\n{code}").candidates] == ["tensorflow"]


def test_a_crash_in_the_matmul_api_blames_no_operator():
    assert reading_of("rknn_matmul_run segfaults\n\nMatMul M=8, K=32, N=16").reported.operators == ()
