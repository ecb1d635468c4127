"""One layer that a post describes in words: "a 5x5 convolution from 16 to 32 channels, stride 2"."""

import ast
import re

from triage.domain.inputs import Shape
from triage.extract.listing import Statement
from triage.extract.torch_names import ACTIVATION, LAYER
from triage.extract.wording import sentences_of

_FLAGS = re.IGNORECASE | re.ASCII
_KINDS = {
    "ConvTranspose": r"\b(?:conv ?transpose|deconv(?:olution)?|transposed? conv(?:olution)?)(?:[123]d)?\b"
    r"|反卷积|转置卷积",
    "MaxPool": r"\bmax[ _-]?pool(?:ing)?(?:[123]d)?\b|最大池化",
    "AvgPool": r"(?<!global )\b(?:avg|average)[ _-]?pool(?:ing)?(?:[123]d)?\b|(?<!全局)平均池化",
    "Upsample": r"\b(?:upsampl(?:e|ing)|interpolat(?:e|ion)|resize)\b|上采样|插值",
    "Conv": r"\bconv(?:olution)?(?:[123]d)?\b|卷积(?!核)",
}
_VALUE = r"(\d{1,4}(?: ?[x×*] ?\d{1,4}){0,2}|[(\[]\d{1,4}(?:, ?\d{1,4}){1,5}[)\]])(?![\d.]\d)"
_IS = r"(?:[\s=:：`为是]|of\b|is\b){0,5}"
_SETTINGS = {
    "in_channels": rf"(?:in(?:put)?[_ ]channels?|输入通道数?){_IS}{_VALUE}|{_VALUE} ?(?:input channels|(?:to"
    r"|->|→) ?\d+ ?(?:channels|通道))",
    "out_channels": rf"(?:out(?:put)?[_ ]channels?|输出通道数?){_IS}{_VALUE}|{_VALUE} output channels|(?:to|->"
    rf"|→) ?{_VALUE} ?(?:channels|通道)",
    "kernel_size": rf"(?:kernel(?:[_ ](?:size|shape))?|ksize|\bk(?==)|卷积核(?:大小|尺寸)?|窗口){_IS}{_VALUE}"
    r"|(?<![\dx×*])(\d\d?[x×*]\d\d?) ?的?(?:kernel|(?:\w+ )?(?:de)?conv|(?:max|avg|average)[ _-]?pool|反?卷积"
    r"|\S{0,2}池化)",
    "stride": rf"(?:strides?|\bs(?==)|步[长幅]){_IS}{_VALUE}",
    "padding": rf"(?:pad(?:ding|s)?|\bp(?==)|填充){_IS}{_VALUE}",
    "dilation": rf"(?:dilations?|[膨空][胀洞]率?){_IS}{_VALUE}",
    "groups": rf"(?:groups?|分组数?){_IS}{_VALUE}",
    "scale_factor": rf"(?:scales?(?:[_ ]factor)?|factor){_IS}{_VALUE}|(?<![\dx×*])(\d) ?(?:倍|[x×](?! ?\d))",
}
_POOLING = ("kernel_size", "stride", "padding")
_CONVOLUTION = ("in_channels", "out_channels", *_POOLING, "dilation", "groups")
_MODES = {"bilinear": r"linear|线性", "nearest": r"nearest|最近邻", "bicubic": r"cubic|三次"}
_MAX_SENTENCES = 40


def described_layer(prose: str, post: int, shapes: list[Shape]) -> Statement | None:
    """None unless the words settle what the layer computes. An operator that is only named is left to the probes."""
    words = " ".join(sentences_of(prose)[:_MAX_SENTENCES])
    kinds = [kind for kind, pattern in _KINDS.items() if re.search(pattern, words, _FLAGS)]
    if "ConvTranspose" in kinds and "Conv" in kinds:
        kinds.remove("Conv")
    settings = {name: value for name, pattern in _SETTINGS.items() if (value := _setting(pattern, words))}
    rank = re.search(r"(?:conv|pool|transpose)([123])d\b", words, _FLAGS)
    dimensions = int(rank[1]) if rank else 3 if shapes and len(shapes[0]) == 5 else 2
    if len(kinds) != 1 or not (shapes or len(settings) > 1):
        source = _named(words, shapes[0]) if shapes and not kinds else None
    else:
        source = (
            _resizing(settings, words) if kinds == ["Upsample"] else _windowed(kinds[0], dimensions, settings, words)
        )
    if source is None:
        return None
    note = f"the layer that the post describes is read as {source}"
    return Statement(ast.parse(source).body[0], post, repairs=(note,))


def _named(words: str, shape: Shape) -> str | None:
    """One of PyTorch's layers, if its input's shape is all that it needs."""
    names = set(re.findall(r"\bnn\.(\w+)", words, re.ASCII))
    name = names.pop() if len(names) == 1 else ""
    if re.fullmatch(r"(?:Log)?Softmax|GLU", name):
        axis = re.search(r"(?:dim|axis) ?= ?(-?\d)", words)
        return f"nn.{name}({axis[1] if axis else -1})"
    if name.startswith(("LayerNorm", "RMSNorm", "BatchNorm", "InstanceNorm")) and LAYER.fullmatch(name):
        return f"nn.{name}({shape[1 if name.endswith('d') else -1]})"
    return f"nn.{name}()" if ACTIVATION.fullmatch(name) else None


def _setting(pattern: str, words: str) -> tuple[int, ...]:
    match = re.search(pattern, words, _FLAGS)
    return tuple(map(int, re.findall(r"\d+", next(filter(None, match.groups()))))) if match else ()


def _windowed(kind: str, dimensions: int, settings: dict[str, tuple[int, ...]], words: str) -> str | None:
    if "kernel_size" not in settings:
        return None
    names = _POOLING if kind.endswith("Pool") else _CONVOLUTION
    # ONNX gives the padding of each side. The channels are left as names, to be guessed like any other.
    arguments = {name: name for name in names if name.endswith("channels")}
    arguments |= {name: _source(settings[name][:dimensions]) for name in names if name in settings}
    if kind == "Conv" and re.search(r"depth[- ]?wise|深度(?:可分离)?卷积", words, _FLAGS):
        arguments["groups"] = arguments["out_channels"] = arguments["in_channels"]
    if kind.endswith("Pool") and re.search(r"ceil_mode ?= ?(?:true|1)", words, _FLAGS):
        arguments["ceil_mode"] = "True"
    return f"nn.{kind}{dimensions}d({', '.join(map('='.join, arguments.items()))})"


def _resizing(settings: dict[str, tuple[int, ...]], words: str) -> str | None:
    modes = [mode for mode, pattern in _MODES.items() if re.search(pattern, words, _FLAGS)]
    if not modes or "scale_factor" not in settings:
        return None
    aligned = ", align_corners=True" if re.search(r"align_corners(?! ?= ?(?:false|0))", words, _FLAGS) else ""
    return f"nn.Upsample(scale_factor={_source(settings['scale_factor'][-2:])}, mode={modes[0]!r}{aligned})"


def _source(numbers: tuple[int, ...]) -> str:
    return repr(numbers[0] if len(numbers) == 1 else numbers)
