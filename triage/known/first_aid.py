"""Fits first aid to the poster, who is not told to do what they have done or cannot do."""

import re
from dataclasses import replace

from msgspec import structs

from triage.known.phrases import PHRASES
from triage.known.problem import Steps
from triage.known.recognition import Recognised, own_words

# What people name only when they have tried it, as a step writes it and as they do.
_TOOLS = {
    "accuracy_analysis": r"accuracy.analysis|精度分析",
    "onnxsim": r"onnx.?sim",
    "optimization_level": r"optimization.level",
    "eval_perf": r"eval.perf",
    "op_target": r"op.target",
    "RKNN_LOG_LEVEL": r"RKNN_LOG_LEVEL",
    "adb devices": r"adb devices",
    "with its own model": r"download_model|官方|自带|\b(?:official|provided|stock)\b",
    "Fix the input shape": r"input_shape_dict",
    "model zoo's own model fails": PHRASES["sample-works"],
    "sudo`": r"\bsudo\b",
    "newest release": r"(?:latest|newest) (?:\w+ )?(?:version|release|toolkit)|最新(?:的?版|的? ?(?:rknn|tool))",
}


def with_useful_steps(found: Recognised, post: str, takes_onnx: bool) -> Recognised | None:
    """None if no step is left. Any other entry than first aid keeps all of its own."""
    problem = found.problem
    if not problem.first_aid:
        return found
    words = "\n".join(own_words(post.splitlines()))
    useless = [tool for tool, pattern in _TOOLS.items() if re.search(pattern, words, re.IGNORECASE)]
    useless += [] if takes_onnx else ["onnx", "ONNX"]
    steps = zip(problem.remedy.en, problem.remedy.zh, strict=True)
    kept = [(en, zh) for en, zh in steps if not any(each in en for each in useless)]
    if not kept:
        return None
    remedy = Steps(tuple(en for en, _ in kept), tuple(zh for _, zh in kept))
    return replace(found, problem=structs.replace(problem, remedy=remedy))
