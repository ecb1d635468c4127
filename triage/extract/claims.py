"""What a post claims about versions."""

import re
from dataclasses import dataclass

from triage.domain.report import Claim, ClaimKind
from triage.domain.runs import Route
from triage.extract.versions import Mention, mentions_in
from triage.extract.wording import clauses_of, says_it_fails, says_it_works, sentences_of

_FLAGS = re.IGNORECASE | re.ASCII
_FIX = r"修[复復正]|解[决決]|修好|修掉|\b(?:fix(?:e[sd])?|(?:re)?solve[sd]?|address(?:ed|es))\b"
_FIXES = re.compile(_FIX, _FLAGS)
_NOT_FIXED = re.compile(rf"(?:[没沒未不]|无法|\b(?:not|never|no|nor)\b|n't)[^,，]{{0,20}}?(?:{_FIX})", _FLAGS)
_FUTURE = re.compile(
    r"会|會|将|將|后续|後續|计划|预计|下个|下一|才可|才能|\b(?:will|going to|planned|scheduled|upcoming|next)\b|'ll",
    _FLAGS,
)
_UNSURE = re.compile(
    r"是否|是不是|有没有|能否|会不会|能不能|[吗嗎么呢]\W*$|希望|如果|可能|也许|不知道|不确定|"
    r"\b(?:if|whether|hope\w*|maybe|might|perhaps|wonder\w*|not sure|(?:have|has|did)(?: not|n't) (?:tr|test)\w+)\b|"
    r"[没未]有?(?:试|测)",
    _FLAGS,
)
_ADVICE = re.compile(r"请|請|试试|试看|试一?下|尝试|建议|\b(?:try|please|should|could)\b", _FLAGS)
_NOT_THERE = re.compile(r"\bnot (?:on|in|with)\b", _FLAGS)
_DRIVER = re.compile(r"驱动|驅動|固件|\b(?:driver|firmware)", _FLAGS)
_WORKAROUND = re.compile(
    r"解[决決](?:方案|办法|方法)是|[绕繞][过過]|规避|建议(?:改|换)|(?:改|换|換)[成为用].{1,60}就(?:可以|正常|好|行|能)|"
    r"\b(?:work(?:ed)? ?around|only .{1,80} if I|(?:works|goes away|disappears) (?:if|when|after|once) )",
    _FLAGS,
)
_ROUTE_WORDS = {
    Route.PYTORCH: re.compile(r"aten::|load_pytorch|torchscript|\.pt\b", _FLAGS),
    Route.TFLITE: re.compile(r"tflite", _FLAGS),
    Route.TENSORFLOW: re.compile(r"load_tensorflow|\.pb\b", _FLAGS),
    Route.ONNX: re.compile(r"load_onnx|\b(?:via|through) onnx|onnx (?:route|path)", _FLAGS),
}
_BANNER = re.compile(r"rknn-toolkit[\w-]* version:.*")


@dataclass(frozen=True)
class Said:
    claim: Claim
    # Only a version given as the writer's own, with no word on how it did.
    implied: bool = False


def claims_in(prose: str, post: int, product: str, has_failure: bool) -> list[Said]:
    """`has_failure`: the post reports one, so the version that it says it uses is one that fails."""
    sentences = sentences_of(prose)
    found = []
    for index, sentence in enumerate(sentences):
        if sentence.endswith(("?", "？")) and len(clauses_of(sentence)) == 1:
            continue
        introduced = sentences[index + 1 : index + 2] if sentence.endswith((":", "：")) else []
        quote = " ".join([sentence, *introduced])[:300]
        routes = [route for route, words in _ROUTE_WORDS.items() if words.search(quote)]
        route = routes[0] if len(routes) == 1 else None
        for mention, kind in _readings(sentence):
            if kind or (mention.named and has_failure):
                needs_driver = kind in (ClaimKind.FIXED, ClaimKind.PROMISED) and bool(_DRIVER.search(sentence))
                about = mention.product or product
                claim = Claim(kind or ClaimKind.FAILS, about, mention.version, quote, route, needs_driver, post)
                found.append(Said(claim, implied=kind is None))
        if _WORKAROUND.search(sentence) and not sentence.endswith(("?", "？")):
            found.append(Said(Claim(ClaimKind.WORKAROUND, product, None, quote, post=post)))
    for line in _BANNER.findall(prose)[:20] if has_failure else ():
        for mention in mentions_in(line)[:1]:
            found.append(
                Said(Claim(ClaimKind.FAILS, mention.product or product, mention.version, line[:300], post=post), True)
            )
    return found


def _readings(sentence: str) -> list[tuple[Mention, ClaimKind | None]]:
    """Each version with what is said of it: in its own clause, or else in those up to the next version."""
    clauses = clauses_of(sentence)
    if sentence.endswith(("?", "？")):
        clauses[-1] += " whether"
    mentions = [mentions_in(clause) for clause in clauses]
    readings: list[tuple[Mention, ClaimKind | None]] = []
    for index, own in enumerate(mentions):
        if not own or _UNSURE.search(clauses[index]):
            continue
        kind = _kind_of(clauses[index])
        if kind is None and _NOT_THERE.search(clauses[index]) and readings:
            kind = ClaimKind.WORKS if readings[-1][1] is ClaimKind.FAILS else ClaimKind.FAILS
        for following in range(index + 1, len(clauses)):
            if kind or mentions[following] or _UNSURE.search(clauses[following]):
                break
            kind = _kind_of(clauses[following])
        if kind is None and index and _FIXES.search(clauses[index - 1]) and not mentions[index - 1]:
            kind = None if _UNSURE.search(clauses[index - 1]) else _kind_of(clauses[index - 1])
        if _ADVICE.search(clauses[index]) and kind in (None, ClaimKind.WORKS):
            continue
        # In "after going from 2.3.0 to 2.3.2 it fails", only the second fails.
        moved = len(own) == 2 and re.search(r"\bfrom\b.*\bto\b|[从從由].*[到至]", clauses[index])
        readings += [(mention, kind) for mention in (own[1:] if moved else own)]
    return readings


def _kind_of(clause: str) -> ClaimKind | None:
    if _NOT_FIXED.search(clause):
        return None if _FUTURE.search(clause) else ClaimKind.FAILS
    if _FIXES.search(clause):
        return ClaimKind.PROMISED if _FUTURE.search(clause) else ClaimKind.FIXED
    if says_it_fails(clause):
        return ClaimKind.FAILS
    return ClaimKind.WORKS if says_it_works(clause) else None
