"""How people say that something works or fails, in Chinese and English."""

import re

_FLAGS = re.IGNORECASE | re.ASCII

WRONG_VALUES = re.compile(
    r"不一致|对不上|對不上|不相同|结果不同|不正确|不正確|[结結]果(?:错误|錯誤|不对|不對|异常)|算[错錯]|"
    r"(?:差异|差異|误差|誤差|差距|偏差)(?:很|较|較|比较|非常|太|特别)?大|差得?(?:比较|很|太)[多远]|精度(?:下降|损失|丢失|很差)|"
    r"\b(?:mismatch\w*|inconsistent|garbage|(?:do(?:es)?n't|do(?:es)? not|not) match|"
    r"(?:wrong|incorrect|different|bad) (?:\w+ )?(?:results?|outputs?|values?|numbers)|"
    r"(?:results?|outputs?|values?|numbers) (?:\w+ ){0,3}(?:wrong|incorrect|different|differs?|off))\b",
    _FLAGS,
)
CRASHES = re.compile(r"崩溃|崩潰|闪退|閃退|直接退出|核心已转储|\b(?:crash\w*|abort\w*|core[- ]?dump\w*)\b", _FLAGS)
_FAILS = re.compile(
    r"[报報出][错錯]|[错錯][误誤]|失[败敗]|[异異]常|不行|不能|无法|無法|不了|不过去|不支持|不正常|不对|不對|(?<![没沒])有[问問][题題]|"
    r"遇到|[复復][现現]|依然|仍然|依旧|还是|還是|一样|同样|[报報]\S{0,6}[错錯]|的错|"
    r"\b(?:fail\w*|errors?|broken?|breaks?|bugs?|wrong|still|same|regress\w*|throws?|raises?|hangs?|stops?|stopped|"
    r"happens?|occurs?|reproduc\w+|see (?:this|it)|rejects?|affected|cannot|can't|won't|unable|"
    r"(?:not|n't|no longer) (?:\w+ )?(?:work|convert|build|run|load|fine|ok|correct|good)\w*)\b|\w+n't work",
    _FLAGS,
)
_ALL_WELL = re.compile(
    r"(?:没有?|沒有?|无|無|不会|不再|不)(?:再|任何|这个|這個|此|该|遇到|出现){0,3}(?:[问問][题題]|[报報出][错錯]|[错錯][误誤])|"
    r"\b(?:no|without(?: any)?) (?:such )?(?:errors?|problems?|issues?)\b|"
    r"\b(?:no longer|not|never|doesn't|didn't) (?:fail|crash|happen|occur|reproduc)\w*",
    _FLAGS,
)
_WORKS = re.compile(
    r"正常|可以|能[转轉跑用]|成功|正[确確]|一致|好的|[差误誤][异異差]很小|"
    r"\b(?:works?|worked|working|fine|ok|okay|good|correct\w*|pass(?:es|ed)?|succe\w+|converts|converted|builds|built)\b",
    _FLAGS,
)


def says_it_fails(text: str) -> bool:
    text = _ALL_WELL.sub("", text)
    return any(pattern.search(text) for pattern in (_FAILS, WRONG_VALUES, CRASHES))


def says_it_works(text: str) -> bool:
    return bool(_ALL_WELL.search(text) or _WORKS.search(text)) and not says_it_fails(text)


def sentences_of(prose: str) -> list[str]:
    """Without quotations and log lines, which are not the writer's own words."""
    lines = (line.strip() for line in prose.split("\n"))
    own = (line[:2000] for line in lines if line and not re.match(r">|[EWIDT] (?:\w+:|[A-Z ]|rknn)|File \"", line))
    return [part.strip() for line in own for part in re.split(r"(?<=[。！？])|(?<=[.!?])\s+", line) if part.strip()]


def clauses_of(sentence: str) -> list[str]:
    return re.split(r"[，；;]|,\s|(?=\b(?:but|while|whereas)\b|但是?|不过(?!去)|而)", sentence, flags=re.ASCII)
