"""What advice and replies say, in English and Chinese."""

import re
from typing import Literal

from triage.domain.advice import Explanation

Language = Literal["en", "zh"]

_PHRASES: dict[str, tuple[str, str]] = {
    ",": (", ", "、"),
    ";": ("; ", "；"),
    "thanks": ("Thank you for the report.", "您好，感谢反馈。"),
    "not-a-bug": ("We have looked into it, and it is not a fault of the toolkit.", "我们已核查，这不是工具链的问题。"),
    "needs-info": ("We cannot reproduce it from what has been posted so far.", "根据目前的信息，我们还无法复现。"),
    "needs-runner": (
        "We cannot yet run it where it was reported ({place}), so it is neither confirmed nor ruled out.",
        "我们还未能在您的环境（{place}）中运行，因此暂时既不能确认也不能排除该问题。",
    ),
    "on a board": (", on a board", "，开发板"),
    "not-reproduced": ("The problem has not shown in our runs.", "在我们的测试中没有复现该问题。"),
    "flaky": (
        "We have reproduced it. It shows in some runs only, so a run that passes does not show that it is gone.",
        "我们已复现该问题。它只在部分运行中出现，因此某一次运行正常并不代表问题已消失。",
    ),
    "on other versions": (
        "On your version, {version}, the problem has not shown in our runs. We do see a failure on other releases, "
        "but it may not be yours.",
        "在您使用的 {version} 上，我们没有复现该问题。其他版本上确有失败，但未必是您遇到的问题。",
    ),
    "fails otherwise": (
        "The model fails in our runs, though perhaps not as it does for you. Please compare the results below.",
        "该模型在我们的测试中确有失败，但现象可能与您遇到的不同，请对照下面的结果。",
    ),
    "reproduced": ("We have reproduced it.", "我们已复现该问题。"),
    "known": (
        "It is a known problem (our number {bug}), which others have reported too.",
        "这是一个已知问题（编号 {bug}），其他用户也反馈过。",
    ),
    "known to us": ("It is a known problem (our number {bug}).", "这是一个已知问题（编号 {bug}）。"),
    "newcomer": (
        "This looks like a problem that we know (our number {bug}). We have not run your own model.",
        "这看起来是一个已知问题（编号 {bug}）。我们尚未运行您的模型。",
    ),
    "also at": ("See also:", "相关帖子："),
    "measured": ("What we measured", "实测结果"),
    "own model": ("Your model ({route} route)", "您的模型（{route} 方式）"),
    "named model": ("Your model {label} ({route} route)", "您的模型 {label}（{route} 方式）"),
    "stand-in": (
        "A model that we built from your description, not your own ({route} route)",
        "我们根据您的描述构建的模型，并非您的原模型（{route} 方式）",
    ),
    "other model": (
        "Another model with the same failure, not your own ({route} route)",
        "出现相同错误的另一个模型，并非您的原模型（{route} 方式）",
    ),
    "model above": ("That model", "上述模型"),
    "guessed shape": (
        "We found no input shape in your report, and used {shapes}.",
        "您的反馈中未找到输入尺寸，我们测试时使用的是 {shapes}。",
    ),
    "results": ("{model}, {toolkit} on {where}: {results}.", "{model}，{toolkit}，{where}：{results}。"),
    "other product": (
        " This is another product than yours, so it says nothing of your version.",
        "这是另一个产品的结果，不能说明您所用版本的情况。",
    ),
    "other failure": (" This is not the failure that you reported.", "这与您反馈的错误不同。"),
    "other release": (
        " That is not on your version, so it may not be the failure that you reported.",
        "该失败未出现在您使用的版本上，未必是您反馈的问题。",
    ),
    "simulator": ("the PC simulator ({chip})", "PC 模拟器（{chip}）"),
    "board": ("a board ({chip})", "开发板（{chip}）"),
    "conversion only": ("{version} (converted, but not run)", "{version}（仅转换，未运行）"),
    "with driver": ("{version} with driver {driver}", "{version}（驱动 {driver}）"),
    "pass": ("passes on {versions}", "{versions} 正常"),
    "error": ("fails with an error on {versions}", "{versions} 报错"),
    "crash": ("crashes on {versions}", "{versions} 崩溃"),
    "timeout": ("does not finish on {versions}", "{versions} 超时"),
    "mismatch": ("gives wrong values on {versions}", "{versions} 结果错误"),
    "some runs": ("fails in {failures} of {runs} runs on {versions}", "{versions} 运行 {runs} 次中失败 {failures} 次"),
    "smallest": ("The problem comes down to {ops}.", "问题可定位到 {ops}。"),
    "simulator only": (
        "All of these results are from the PC simulator. We have not run it on a board.",
        "以上结果均来自 PC 模拟器，我们尚未在开发板上验证。",
    ),
    "versions": ("Versions", "版本情况"),
    "fixed": (
        "{model}: fixed in {toolkit} {version}, on {where}.",
        "{model}：{toolkit} {version} 已修复，验证环境为 {where}。",
    ),
    "fixed by": (
        "{model}: fixed in {toolkit} {version} or a little earlier, on {where}. We have not run {untested}.",
        "{model}：{toolkit} {version} 已修复，验证环境为 {where}；{untested} 未测试，可能更早就已修复。",
    ),
    "regressed": (
        "{model}: works in {toolkit} {before} and fails from {version} on. No release that we have run fixes it.",
        "{model}：{toolkit} {before} 正常，{version} 起出现问题，我们测试过的版本中尚无修复。",
    ),
    "unfixed": ("{model}: no release that we have run fixes it.", "{model}：我们测试过的版本中尚无修复。"),
    "regressions": (
        "Before you upgrade: in {version}, models with these fail that worked earlier: {what}.",
        "升级前请注意：{version} 存在以下已知回归（此前版本正常）：{what}。",
    ),
    "numbered bug": ("our bug {bug}", "问题 {bug}"),
    "reported": ("Reported by others, not measured by us", "他人反馈（未经我们实测）"),
    "said fixed": ("It is said to be fixed in {version}.", "据称 {version} 已修复。"),
    "said promised": ("A fix has been promised for {version}.", "据称将在 {version} 修复。"),
    "said still failing": (
        "It is also said to fail still on {version}{route}.",
        "也有反馈称 {version} 仍有此问题{route}。",
    ),
    "by route": (" by the {route} route", "（{route} 方式）"),
    "needs driver": (" That takes a new driver too.", "同时需要更新驱动。"),
    "contradicted": (
        "It was said to be fixed in {version}, but it still fails there in our runs.",
        "据称 {version} 已修复，但我们实测该版本仍有此问题。",
    ),
    "said workaround": ("A workaround: {quote}", "规避方法：{quote}"),
    "cause": ("What the wrong values look like", "错误结果的特征"),
    "measured cause": ("In our runs: {text}", "实测：{text}"),
    "printed cause": ("In the outputs that you printed: {text}", "从您贴出的输出来看：{text}"),
    "settings": (
        " This usually comes of how the model is set up or called, not of the toolkit.",
        "这通常是配置或调用方式造成的，而不是工具链的问题。",
    ),
    "workarounds": ("What you can do today", "目前可用的规避方法"),
    "verified": ("{what} Verified on {versions}.", "{what}已在 {versions} 验证。"),
    "optimization": ("Pass {summary} to rknn.config().", "在 rknn.config() 中设置 {summary}。"),
    "rules": ("Pass {summary} to rknn.config().", "在 rknn.config() 中设置 {summary}。"),
    "opset": ("Export the model with {summary}.", "导出模型时使用 {summary}。"),
    "route": ("Convert it by the other route: {summary}.", "改用另一种转换方式：{summary}。"),
    "rewrite": ("Rewrite the operator: {summary}.", "改写算子：{summary}。"),
    "release": ("Use {summary}.", "改用 {summary}。"),
    "not on yours": (" We have not seen it work on your version, {version}.", "在您使用的 {version} 上未验证通过。"),
    "on another model": (" That was not on your own model.", "验证所用的并非您的原模型。"),
    "send": ("Please send us", "请提供以下信息"),
    "exact model": (
        "The exact model file, its input and your conversion script, since ours may differ from them",
        "确切的模型文件、输入数据和转换脚本（我们测试所用的可能与您的不同）",
    ),
}

_EXPLANATIONS: dict[str, tuple[str, str]] = {
    "reversed_channels": ("The channels are in reverse order (RGB and BGR).", "通道顺序相反（RGB 与 BGR）。"),
    "layout": ("NCHW and NHWC are mixed up.", "NCHW 与 NHWC 排布混淆。"),
    "permuted_inputs": ("The inputs are taken in the order {detail}.", "输入的实际顺序为 {detail}。"),
    "permuted_outputs": ("The outputs come in the order {detail}.", "输出的实际顺序为 {detail}。"),
    "scale": ("Every value is {detail} times the right one.", "所有数值都是正确值的 {detail} 倍。"),
    "offset": ("Every value is off by {detail}.", "所有数值都偏移了 {detail}。"),
    "scale_and_offset": ("Every value x has become {detail}.", "每个数值 x 都变成了 {detail}。"),
    "shift": ("The values are shifted by {detail}.", "数值整体错位（{detail}）。"),
    "edge_padding": ("The padding repeats the edge values where it should be zero.", "本应补零的位置填成了边缘值。"),
    "border": (
        "Only the border is wrong, to a depth of {detail}; the inside is right.",
        "只有边缘（宽度 {detail}）的数值错误，内部正确。",
    ),
    "nan": ("The output holds NaN or infinity.", "输出中出现了 NaN 或无穷大。"),
    "overflow": ("Some values are beyond the range of float16.", "部分数值超出了 float16 的范围。"),
    "quantization": ("The difference is ordinary quantization loss.", "差异属于正常的量化损失。"),
}

# A rewrite is stored under its English summary. Those of nothing but operators need no translation.
_REWRITE_WORDS = {
    "3-D ": "三维 ",
    "2-D ": "二维 ",
    " over H and W, then over D": "（先对 H、W 池化，再对 D 池化）",
    "2× bilinear ": "2 倍双线性 ",
    " (edge), depthwise ": "（edge 模式）加逐通道的 ",
    "padded ": "带 padding 的 ",
}

# What reading a report asks for. A group is a part that stays as it is.
_ASKS = (
    (r"The model: .*", "模型：ONNX 文件，或定义模型的代码，以及输入尺寸"),
    (r"The full log of the conversion.*picture", "完整的转换日志，或错误输出与期望输出（请贴文字，不要截图）"),
    (r"The full log of the conversion.*", "完整的转换日志，或错误输出与期望输出"),
    (r"The toolkit and its version \((.*)\)", "工具链名称及版本（{0}）"),
    (r"The target chip", "目标芯片型号"),
    (r"The driver version on the board", "开发板上的驱动版本"),
    (r"A file that was not fetched: (.*)", "我们未能获取的文件：{0}"),
    (r"A model in which (.*) fails", "能复现 {0} 问题的模型"),
    (r"(.*?) is not a usable model: (.*)", "{0} 无法使用：{1}"),
    (r"The code of (.*?) gives no model: (.*)", "{0} 的代码无法生成模型：{1}"),
)


def phrase(key: str, lang: Language) -> str:
    """A template for `str.format`."""
    return _PHRASES[key][lang == "zh"]


def explanation_text(explanation: Explanation, lang: Language) -> str:
    return _EXPLANATIONS[explanation.kind][lang == "zh"].format(detail=explanation.detail)


def rewrite_text(summary: str, lang: Language) -> str:
    for english, chinese in _REWRITE_WORDS.items() if lang == "zh" else ():
        summary = summary.replace(english, chinese)
    return summary


def ask_text(ask: str, lang: Language) -> str:
    """One that has no translation stays in English."""
    for pattern, chinese in _ASKS if lang == "zh" else ():
        if match := re.fullmatch(pattern, ask, re.DOTALL):
            return chinese.format(*match.groups())
    return ask
