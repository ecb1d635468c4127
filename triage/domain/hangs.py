"""Where a conversion was when its time ran out, as far as its log tells."""

import re

from triage.domain.signature import TIMEOUT, Signature

_FIRING = re.compile(r"^D +(\w+): remove node = \[(.*?)\](?:, add node = \[(.*)\])?$", re.MULTILINE)
_PASS_ENDED = re.compile(r"^D \w+ done\.", re.MULTILINE)
_FRAME = re.compile(
    r'File "rknn/api/(?!rknn_log|rknn_base)[\w/]+\.py", line \d+, in [\w.]*?((?:[A-Z]\w*\.)?\w{1,80})$', re.MULTILINE
)
# So many firings in a row of so few rules are a loop, if those rules remove what they have added.
_FIRINGS, _MOST_RULES = 40, 6


def hang_signature(stage: str | None, log: str, limit: float = 0) -> Signature:
    """Only a verbose log shows a loop of rules. The function is that of one moment, so it is not compared."""
    if rules := _looping_rules(log):
        line = f"repeats {', '.join(rules)} without end"
        return Signature(stage, TIMEOUT, rule=rules[0], line=line, loop=tuple(rules))
    frame = _FRAME.search(log.rpartition("Traceback (most")[2])
    told = (f" after {limit:g} s" if limit else "") + (f" in {frame[1]}" if frame else "")
    return Signature(stage, TIMEOUT, line=f"stopped{told}" if told else None)


def _looping_rules(log: str) -> list[str]:
    last = _FIRING.findall(_PASS_ENDED.split(log)[-1])[-_FIRINGS:]
    rules = sorted({rule for rule, _, _ in last})
    removed, added = ({name for firing in last for name in re.findall(r"'([^']+)'", firing[side])} for side in (1, 2))
    return rules if len(last) == _FIRINGS and len(rules) <= _MOST_RULES and removed & added else []
