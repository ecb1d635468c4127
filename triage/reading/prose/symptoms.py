"""What a poster says went wrong, as against what their log shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from triage.domain.logs import Failure
from triage.domain.operators import meant_in, operators_spoken_of
from triage.domain.report import Aside
from triage.domain.signature import CRASH, MISMATCH, REFUSED, TIMEOUT, Signature
from triage.reading.prose.wording import (
    asks_whether,
    asserted,
    clauses_of,
    says_it_crashes,
    says_it_fails,
    says_it_is_refused,
    says_it_works,
    says_values_are_wrong,
    sentences_of,
    speaks_of_values,
)

_FLAGS = re.IGNORECASE | re.ASCII
_MAX_SENTENCES = 50
_MAX_OPERATORS = 20
_STAGE_WORDS = {
    "init_runtime": re.compile(r"_runtime|初始化", re.IGNORECASE),
    "build": re.compile(r"build|构建|编译", re.IGNORECASE),
    "load": re.compile(r"load|加载|导入", re.IGNORECASE),
}
_CONVERTING = re.compile(r"[转轉](?![置到])|构建|\b(?:conver[ts]\w*|build\w*|load_(?!rknn)\w*|export_rknn)\b", _FLAGS)
# Installing, the board and its programs, and speed.
_ELSEWHERE = re.compile(
    r"安[装裝]|下[载載]|交叉|[镜鏡]像|平台编译|板[子端上]|"
    r"[开開][发發]板|[连連上]板|推理|初始化|[运運]行在|回退到 ?cpu|cpu ?上|慢|耗[时時]|"
    r"\b(?:pip3?|install\w*|import(?:ing)? rknn|download\w*|docker|c?make|gcc|demo|adb|board|device|inference|c ?api|"
    r"init_runtime|rknn_(?:init|run|server)|librknn\w*|rknn_?lite|slow\w*|latency|fps|fall(?:s|ing)? ?back|fell back|"
    r"(?:on|to) (?:the |target:)?cpu)\b",
    _FLAGS,
)
_LAYER_NAME = re.compile(r"(?<![\w./])(?!(?:nn|F|torch)\.)[\w./]{0,200}(?:\w[./_]\w)[\w./]{0,200}", re.ASCII)
_HANGS = re.compile(r"卡[死住]|\bhangs?\b", _FLAGS)


@dataclass(frozen=True)
class Symptom:
    signature: Signature
    # The sentence that tells of it.
    words: str


def symptoms_in(words: str, has_log: bool) -> list[Symptom]:
    """A log says better than the poster whether it was a crash."""
    found = []
    sentences = sentences_of(words)
    for sentence in sentences:
        if says_values_are_wrong(asserted(sentence)):
            found.append(Symptom(Signature(kind=MISMATCH), sentence))
        elif not has_log and says_it_crashes(asserted(sentence)):
            found.append(Symptom(Signature(kind=CRASH), sentence))
    return (found or ([] if has_log else _refusals(sentences) or _told_of_values(sentences)))[:_MAX_SENTENCES]


def _refusals(sentences: list[str]) -> list[Symptom]:
    """A bare "it fails" is taken to be the conversion, unless the post is about something else that can fail."""
    is_elsewhere = any(_ELSEWHERE.search(clause) for clause in _statements(sentences) if not says_it_works(clause))

    found = []
    for sentence in sentences:
        for clause in filter(says_it_is_refused, _statements([sentence])):
            if not is_elsewhere or (_CONVERTING.search(clause) and not _ELSEWHERE.search(clause)):
                found.append(Symptom(Signature(kind=TIMEOUT if _HANGS.search(clause) else REFUSED), sentence))
    return list(dict.fromkeys(found))


def _statements(sentences: list[str]) -> list[str]:
    """The clauses that tell, and do not ask or suppose. A shell's command tells nothing."""
    sentences = [each for each in sentences if not each.startswith("$ ")]
    return [clause for each in sentences for clause in clauses_of(asserted(each)) if not asks_whether(clause)]


def _told_of_values(sentences: list[str]) -> list[Symptom]:
    """Wrong values are put in endless ways. But whoever has outputs to speak of got past the conversion."""
    if any(says_it_is_refused(asserted(sentence)) for sentence in sentences):
        return []
    clauses = ((sentence, clause) for sentence in sentences for clause in clauses_of(asserted(sentence)))
    told = (sentence for sentence, clause in clauses if speaks_of_values(clause) and not says_it_works(clause))
    return [Symptom(Signature(kind=MISMATCH), sentence) for sentence in dict.fromkeys(told)]


def troubled_operators(title: str, failures: Sequence[Failure], prose: str) -> tuple[str, ...]:
    """Those named in a failure, the title or a complaint. Failing that, any."""
    spoken_of = [op for text in (title, *_complaints(prose)) for op in operators_spoken_of(text)]
    named = [op for failure in failures for op in failure.signature.ops] + spoken_of
    # A layer's name in a warning, such as "head.conv.weight", says nothing of where a later crash is.
    words = (_LAYER_NAME.sub(" ", text) if failures else text for text in sentences_of(prose)[:_MAX_SENTENCES])
    named = named or [op for text in words for op in operators_spoken_of(text)]
    return meant_in(named, f"{title}\n{prose}")[:_MAX_OPERATORS]


def asides_in(words: str) -> tuple[Aside, ...]:
    """Each operator that is complained of, with the first complaint."""
    found: dict[str, Aside] = {}
    for sentence in _complaints(words):
        failing = [clause for clause in clauses_of(sentence) if says_it_fails(clause)]
        told = [clause for clause in failing if not says_values_are_wrong(clause)]
        stage = next((stage for each in told for stage, sign in _STAGE_WORDS.items() if sign.search(each)), None)
        for op in operators_spoken_of(sentence.replace("_", " ")):
            if op not in found or (stage and not found[op].stage):
                found[op] = Aside(op, stage, sentence.lstrip("# ")[:300])
    return tuple(found.values())[:_MAX_OPERATORS]


def _complaints(words: str) -> list[str]:
    return [sentence for sentence in sentences_of(words) if says_it_fails(asserted(sentence))][:_MAX_SENTENCES]
