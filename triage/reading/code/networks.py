"""The library's network that a post names in words, as code that builds it."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from triage.domain.inputs import Shape
from triage.domain.snippets import MODEL_NAME, Program, Snippet, Step
from triage.messages import CustomerMessage
from triage.reading.code.candidates import is_called_good
from triage.reading.code.snippets import opset_in

_FLAGS = re.IGNORECASE | re.ASCII
_MAX_TEXT = 20_000
_ON_THE_HUB = re.compile(
    r"(?:huggingface\.co|hf-mirror\.com|hf\.co)/(?!(?:datasets|spaces|docs|blog)/)([\w.-]+/[\w.-]*\w)", _FLAGS
)
_OWNER_AND_NAME = re.compile(r"(?<![\w./-])[\w-]+/[\w.-]*\w(?![\w/-])", re.ASCII)
_SPEAKS_OF_THE_HUB = re.compile(r"hugging ?face|transformers|\bhf\b", _FLAGS)
_TIMM_NAME = re.compile(r"(?<![\w./-])[a-z][a-z0-9]*(?:_[a-z0-9]+)+(?:\.\w*in\d+k\w*)?", re.ASCII)
# Its name mostly comes with the example that the script was copied from.
_A_LOG_FILE = re.compile(r"\b\w{1,60}\.log\b", _FLAGS)
# Its graph is then only a part of theirs.
_AS_A_PART = re.compile(r"backbone|主干|骨干|yolo|ssd|retina|rcnn|u-?net|ocr", _FLAGS)


class Network(NamedTuple):
    name: str
    snippet: Snippet


def named_network(text: str, shapes: Sequence[Shape]) -> Network | None:
    """The first that the text names and does not call good."""
    text = _A_LOG_FILE.sub("", text[:_MAX_TEXT])
    found = [(each, match) for each in _networks() if (match := each["pattern"].search(text))]
    found = [
        (each, match)
        for each, match in found
        if not ("unless" in each and re.search(each["unless"], text, _FLAGS))
        and not _AS_A_PART.search(text, max(0, match.start() - 12), match.end() + 12)
        and not is_called_good(match[0], text, [])
    ]
    network, match = min(found, key=lambda each: each[1].start(), default=(None, None))
    calls = [*_exact_calls(text, match[0] if match else None), *(_calls(network, match, text) if match else ())]
    if not calls:
        return None
    programs = tuple(map(_program, dict.fromkeys(calls)))
    name = match[0] if match else calls[0].split("'")[1]
    return Network(name, Snippet("pytorch", programs, opset_in(text), False, tuple(shapes)))


def _exact_calls(text: str, family: str | None) -> Iterator[str]:
    """For the very name under which a library or the hub has it."""
    hub_names = _ON_THE_HUB.findall(text)
    if family and _SPEAKS_OF_THE_HUB.search(text):
        hub_names += [name for name in _OWNER_AND_NAME.findall(text) if family in name.partition("/")[2]]
    for name in hub_names[:1]:
        yield _call("timm" if name.startswith("timm/") else "transformers", name)
    # Only timm has names such as tf_efficientnet_b5_ap.
    if "timm" in text.lower() or (family and f"tf_{family}" in text):
        names = (
            name
            for name in _TIMM_NAME.findall(text)
            if re.search(r"ne[xt]|vit|former", name) or (family and family in name)
        )
        yield from (_call("timm", name) for name in list(dict.fromkeys(names))[:2] if not name.startswith("rknn"))


def _calls(network: Any, match: re.Match[str], text: str) -> Iterator[str]:
    usual = network.get("usual", match.groups())
    parts = [(given or default).lower() for given, default in zip(match.groups(), usual, strict=True)]
    # timm's come with weights that can be used.
    order = ("torchvision", "timm") if "torchvision" in text.lower() else ("timm", "torchvision")
    library = next(each for each in (*order, "transformers") if each in network)
    yield _call(library, network[library].format(*parts))
    if "bert" in network:
        yield f"transformers.BertModel(transformers.BertConfig({network['bert'].format(*parts)}))"


def _call(library: str, name: str) -> str:
    if library == "torchvision":
        return f"torchvision.models.{name}()"
    return f"timm.create_model({name!r})" if library == "timm" else f"transformers.AutoModel.from_pretrained({name!r})"


def _program(call: str) -> Program:
    source = f"import {call.partition('.')[0]}\n{MODEL_NAME} = {call}"
    return Program((Step(source, (CustomerMessage("named.network", call=call),)),), ())


@cache
def _networks() -> list[dict[str, Any]]:
    networks = tomllib.loads(files(__package__).joinpath("networks.toml").read_text("utf-8"))["network"]
    return [
        {**each, "pattern": re.compile(rf"(?<![a-z])(?:{each['words'].replace(' ', '[ _-]?')})(?![a-z])", _FLAGS)}
        for each in networks
    ]
