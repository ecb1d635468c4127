"""What a post claims about versions."""

import re
from dataclasses import dataclass
from itertools import pairwise

from triage.domain.report import Claim, ClaimKind
from triage.domain.runs import Route
from triage.reading.prose.versions import Mention, logged_versions, mentions_in
from triage.reading.prose.wording import (
    asserted,
    clauses_of,
    is_denial,
    says_it_fails,
    says_it_works,
    says_values_are_wrong,
    sentences_of,
)

_FLAGS = re.IGNORECASE | re.ASCII
_FIX = (
    r"修[复復正]|解[决決](?![方办辦])|修好|修掉|(?<=[会會])修|(?:已经?|[将会]|增加了?|开始)支持"
    r"|\b(?:fix(?:e[sd])?(?![- ](?:point|size|shape|input))"
    r"|(?:re)?solve[sd]?|support\b.{0,40}\badded|add(?:s|ed) support|address(?:ed|es|(?= (?:it|th))))\b"
)
_FIXES = re.compile(_FIX, _FLAGS)
_NOT_FIXED = re.compile(
    rf"(?:[没沒未不]|无法|\b(?:not|never|no|nor)\b|n't)[^,，]{{0,20}}?(?:{_FIX})|解[决決]不了|\bun(?:fixed|resolved)\b",
    _FLAGS,
)
_FUTURE = re.compile(
    r"[会會将將]|[后後][续續]|[计計][划劃]|[预預][计計]|下[个個一]|才可|才能|"
    r"\b(?:will|won't|going to|plan\w*|scheduled|upcoming|next|expected|coming|to be)\b|'ll",
    _FLAGS,
)
_UNSURE = re.compile(
    r"是否|是不是|有没有|能否|[会會]不[会會]|能不能|[吗嗎么呢]\W*$|希望|如果|可能|也许|不知道|不确定|什么时候"
    r"|何时|[请請][问問]|"
    r"[没未]有?(?:试|测)|^\s*(?:has|have|did|does|is|was|will|would|can|could) (?:any\w+|it|this|that|you|there|v?\d)|"
    r"\b(?:if|whether|hop(?:e|ing)\w*|maybe|might|perhaps|wonder\w*|not sure|doubt|untested|(?:not|n't) think|"
    r"(?:not|never) (?:yet |been ){0,2}(?:tried|tested)|"
    r"(?:have|has|did)(?: not|n't) (?:yet )?(?:tr|test)\w+)\b|n't think",
    _FLAGS,
)
# Asked for, or asked about without a question mark.
_REQUESTED = re.compile(
    rf"(?:\bplease|\bpls|[请請]|麻[烦煩]|求)(?:(?!升[级級]|更新|upgrad|updat).){{0,16}}?(?:修[复復]|解[决決]"
    r"|\bfix\b)(?!了|版)"
    rf"|(?:{_FIX})了?[没沒]有?\W*$",
    _FLAGS,
)
_STILL_TO_FIX = re.compile(
    r"(?:\b(?:how (?:to|(?:can|do|should) (?:I|we))|(?:need|want|trying|help(?: me)?) to) (?:\w+ly )?"
    rf"|(?:如何|怎[么样]|想要?)(?:才能|去)?)(?:{_FIX})",
    _FLAGS,
)
_GOING_BACK = re.compile(
    r"降[级級到回]|[回退]退|退回|[换換]回|\b(?:downgrad|revert|roll\w* back|(?:go\w*|went) back)", _FLAGS
)
_IN_VAIN = re.compile(
    r"[没沒]有?(?:用\W*$|效果|变化)|无效|\bno (?:difference|change|luck|effect)\b|\bneither\b", _FLAGS
)
_HEARSAY = re.compile(
    r"[听聽据據][说說]|你们?说|不是说|\b(?:you said|heard|I read|supposed(?:ly)?|was told)\b"
    rf"|[\"“「][^\"“”「」]{{0,80}}(?:{_FIX})[^\"“”「」]{{0,80}}[\"”」]",
    _FLAGS,
)
# Another's experience is not the writer's, however it turned out.
_SECOND_HAND = re.compile(
    r"[听聽据據][^，,]{0,6}[说說]|(?:同事|朋友|有人|别人|群里)[^，,]{0,4}[说說]"
    r"|\b(?:heard|was told|(?:colleague|coworker|friend|someone|somebody|people|others)s? (?:says?|said|told))\b",
    _FLAGS,
)
# What cannot be done here is the move, and the release has not been tried.
_CANNOT_MOVE = re.compile(
    r"(?:\b(?:can't|cannot|can not|unable to|won't) (?:\w+ly )?(?:upgrade|update|downgrade|move|switch|go back)\b"
    r"|(?:不能|[无無]法|没法|不想|不方便)(?:升[级級]?|降[级級]?|更新|回退))(?: to | ?[到至] ?)?(?:rknn\S* )?v?",
    _FLAGS,
)
# A release that others are measured against, or whose manual is meant. Nothing is said of how it does.
_BEFORE_A_YARDSTICK = re.compile(
    r"\b(?:unlike|compared (?:to|with)|(?:newer|older|later|earlier) than"
    r"|(?:versions|releases|anything) (?:before|after)"
    r"|regression from|(?:docs?|documentation|guide|manual) (?:for|of)) (?:rknn\S* )?v?$|(?:相比|对比|不同于) ?v?$",
    _FLAGS,
)
_AFTER_A_YARDSTICK = re.compile(
    r" ?(?:版本)?的?(?:相比|文档|手册|[之以][前后]的版本)| (?:user )?(?:guide|manual|docs|documentation)\b", _FLAGS
)
_FORMERLY = re.compile(r"[之以]前|原[来先]|\b(?:was|were) (?:on|using)\b|\b(?:previously|used to)\b", _FLAGS)
# Something else did it, on the release that the writer already had.
_FIXED_THERE = re.compile(r"\b(?:that|this|which) (?:fixed|(?:re)?solved) (?:it|this) (?:for \w+ )?on\b", _FLAGS)
_OTHER_MODELS = re.compile(
    r"(?:另[一外]+个?|[别別]的|其[他它]的?)(?:模型|网络)|\b(?:an)?other (?:model|network)", _FLAGS
)
_ADVICE = re.compile(
    r"请|請|试试|試試|试看|试一?下|尝试(?![了过])|建[议議]|\b(?:try|please|should|could|suggest|recommend)\b", _FLAGS
)
_SUGGESTS = re.compile(
    r"[试試][试試看]|(?<!我)(?:试一?下|尝试)(?![了过])|建[议議]|[请請]?[改换][成为用]|可以[用参]"
    r"|(?<!I )(?<!we )\btry\b|\b(?:suggest|recommend|instead|you (?:can|could|should|need))\b",
    _FLAGS,
)
_ITS_FAULT = re.compile(r" ?(?:版本)?的(?:这个|已知|一个)?[问問][题題]|\bknown (?:issue|problem)", _FLAGS)
_CONTRAST = re.compile(r"\s*(?:but|however|though|但|不[过過]|可是)", _FLAGS)
# The same run, further on.
_SEQUEL = re.compile(
    r"\s*(?:(?:and )?(?:then|until|after|later|eventually)\b"
    r"|然[后後]|之[后後]|接着|[过過跑]了?[一几]|[结結]果|推理|[运運]行)",
    _FLAGS,
)
_A_CHANGE = re.compile(r"[换換]|新|\b(?:switch|mov|bump|chang|new|install)", _FLAGS)
_ASIDE = re.compile(r"[(（]([^()（）]{6,200})[)）]")
_LEADS_TO_A_VERSION = re.compile(r"\b(?:on|in|with|under) v?$", _FLAGS)
_ANOTHER_VERSION = re.compile(r"升[级級]|更新|新版|最新|现在|\b(?:upgrad|updat|latest|newe|now\b|since\b)", _FLAGS)
# What works in such a clause is not the thing reported.
_SOMETHING_ELSE = re.compile(
    r"不量化|模[拟擬]器|仿真|onnx ?runtime|\b(?:simulator|fp16|float16|without quanti\w+|unquanti\w+|load_\w+)\b"
    r"|成功安装|安装(?:成功|正常)|install(?:s|ed) (?:fine|ok|success)"
    r"|(?:提供的|自带的?|官方的?|provided |official |bundled )(?:examples?|demos?|例程|示例)",
    _FLAGS,
)
_LISTED = re.compile(r"(?:[\s,/、~和与及或跟v-]|\b(?:and|or|on|in|with)\b|版本?)*", _FLAGS)
_EACH_OF_THEM = re.compile(r"\b(?:n?either|both|all of them)\b|^\s*(?:结果|[两三]个(?:版本)?)?[都均]", _FLAGS)
_LIKEWISE = re.compile(r"\bsame (?:\w+ )?(?:on|in|with) v?\d\.\d|\d\.\d ?(?:版本)?上?也(?:是|一样|不行)", _FLAGS)
_LIKE_BEFORE = re.compile(r"[还還也会會]|\b(?:still|too|also|will|would)\b", _FLAGS)
_MOVED = re.compile(r"\s*(?:版本?)?\s*(?:to\b|->|→|(?:升级?|更新|换|降级?|回退)?[到至成])", _FLAGS)
_DRIVER = re.compile(r"驱动|驅動|固件|\b(?:driver|firmware)", _FLAGS)
_NO_DRIVER = re.compile(r"(?:不需要?|不用|无需|\bno\b|\bwithout\b|n't need)[^,，]{0,16}(?:驱动|driver)", _FLAGS)
_WORKAROUND = re.compile(
    r"解[决決](?:方案|办法|方法)[是:：]|[绕繞][过過开]|规避|建议(?:改|换)|"
    r"(?:[改换換设][成为用]|[关去]掉|禁用|加上|降[级到]).{1,80}[就后即](?:可以?|正常|好|行|能|没问题|不报错)|"
    r"\b(?:work(?:ed|s|ing)?[ -]?around|only .{1,80} if I|(?:works|goes away|disappears) (?:if|when|after|once) |"
    r"(?:avoids|sidesteps) (?:it|this|the)|use .{1,60} instead)",
    _FLAGS,
)
_NO_WORKAROUND = re.compile(
    r"(?:\b(?:any|no|a)\b|没有|无法|怎么|如何)[^,，]{0,12}(?:work[ -]?around\b(?!:| is|,)|[绕繞]|规避)", _FLAGS
)
_ROUTE_WORDS = {
    Route.PYTORCH: re.compile(r"aten::|load_(?:py)?torch|torchscript|\.pt\b", _FLAGS),
    Route.ONNX: re.compile(r"load_onnx|\b(?:via|through) onnx|onnx ?(?:route|path|加载)", _FLAGS),
    Route.TFLITE: re.compile(r"tflite", _FLAGS),
    Route.TENSORFLOW: re.compile(r"load_tensorflow|\.pb\b", _FLAGS),
}
_OPPOSITE = {ClaimKind.FAILS: ClaimKind.WORKS, ClaimKind.WORKS: ClaimKind.FAILS, ClaimKind.FIXED: ClaimKind.FAILS}
_MAX_VERSIONS = 16
_MAX_QUOTE = 300


@dataclass(frozen=True)
class Said:
    claim: Claim
    # Only a version given as the writer's own, with no word on how it did.
    implied: bool = False
    # Printed by the toolkit itself.
    logged: bool = False


@dataclass
class _Clause:
    text: str
    mentions: list[Mention]
    is_unsure: bool
    kind: ClaimKind | None = None


def claims_in(prose: str, post: int, product: str, has_failure: bool) -> list[Said]:
    """`has_failure`: the post reports one, so the version that it says it uses is one that fails."""
    sentences = sentences_of(prose)
    found: list[Said] = []
    unnamed: list[Said] = []
    has_sequel = not post and bool(_LIKEWISE.search(prose))
    for sentence, following in pairwise([*sentences, ""]):
        quote = (f"{sentence} {following}" if sentence.endswith((":", "：")) else sentence)[:_MAX_QUOTE].strip()
        for mention, kind in _readings(sentence)[:_MAX_VERSIONS]:
            needs_driver = kind in (ClaimKind.FIXED, ClaimKind.PROMISED) and _asks_for_a_driver(sentence)
            about, route = mention.product or product, _route_in(quote)
            claim = Claim(kind or ClaimKind.FAILS, about, mention.version, quote, route, needs_driver, post)
            if kind or (mention.named and has_failure):
                found.append(Said(claim, implied=kind is None))
            elif has_failure and mention.is_release:
                # "Same on 2.3.2" further on takes this one to have failed too.
                is_own = has_sequel and not found
                (found if is_own else unnamed).append(Said(claim, implied=True))
        unnamed += _suspected(sentence, product) if has_failure and not post else []
        if tells_of_workaround(sentence):
            found.append(Said(Claim(ClaimKind.WORKAROUND, product, None, quote, post=post)))
    for mention, line in logged_versions(prose) if has_failure else ():
        claim = Claim(ClaimKind.FAILS, mention.product or product, mention.version, line[:_MAX_QUOTE], post=post)
        found.append(Said(claim, implied=True, logged=True))
    has_own_version = any(each.claim.kind is ClaimKind.FAILS for each in found)
    return found + ([] if has_own_version or post else unnamed[:1])


def route_claims(words: str, product: str, version: str | None) -> list[Claim]:
    """For a post that finds the values right by one route and wrong by another."""
    found: dict[tuple[ClaimKind, Route], Claim] = {}
    for clause in (clause for sentence in sentences_of(words) for clause in clauses_of(sentence)):
        is_right = says_it_works(clause) and re.search(r"[结結]果|[输輸]出|result|output", clause, _FLAGS)
        kind = ClaimKind.FAILS if says_values_are_wrong(asserted(clause)) else ClaimKind.WORKS if is_right else None
        if kind and (route := _route_in(clause)):
            found[kind, route] = Claim(kind, product, version, clause.strip()[:_MAX_QUOTE], route, post=0)
    kinds, routes = {kind for kind, _ in found}, {route for _, route in found}
    return list(found.values()) if len(kinds) == 2 and len(routes) == len(found) else []


def tells_of_workaround(sentence: str) -> bool:
    if _GOING_BACK.search(sentence) and _FIXES.search(sentence) and _kind_of(sentence) is ClaimKind.WORKS:
        return not _UNSURE.search(sentence) and not sentence.endswith(("?", "？"))
    return bool(_WORKAROUND.search(sentence)) and not (
        sentence.endswith(("?", "？")) or _NO_WORKAROUND.search(sentence)
    )


def gives_advice(prose: str) -> bool:
    return any(tells_of_workaround(each) or _SUGGESTS.search(each) for each in sentences_of(prose))


def _suspected(sentence: str, product: str) -> list[Said]:
    """Whoever asks "is Resize broken in 2.2.0?" and names no other version has that one."""
    if not sentence.endswith(("?", "？")) or _FIXES.search(sentence) or _SECOND_HAND.search(sentence):
        return []
    asked = (each for clause in clauses_of(sentence) if says_it_fails(clause) for each in mentions_in(clause))
    return [
        Said(Claim(ClaimKind.FAILS, each.product or product, each.version, sentence[:_MAX_QUOTE], post=0), implied=True)
        for each in asked
        if (each.named or each.is_release) and not _LIKE_BEFORE.search(sentence)
    ]


def _route_in(text: str) -> Route | None:
    routes = [route for route, words in _ROUTE_WORDS.items() if words.search(text)]
    return routes[0] if len(routes) == 1 else None


def _asks_for_a_driver(sentence: str) -> bool:
    return bool(_DRIVER.search(sentence)) and not _NO_DRIVER.search(sentence)


def _readings(sentence: str) -> list[tuple[Mention, ClaimKind | None]]:
    """Each version with what is said of it: in its own clause, or else in those around it."""
    if not mentions_in(sentence):
        return []
    # "It dies on 2.3.0 (was fine on 2.2.0)" is two statements.
    asides = [
        each for each in _ASIDE.findall(sentence) if mentions_in(each) and (_kind_of(each) or _UNSURE.search(each))
    ]
    rest = _ASIDE.sub(lambda found: " " if found[1] in asides else found[0], sentence)
    parts = [rest, *asides] if mentions_in(rest) else [sentence]
    return [reading for part in parts for reading in _readings_by_clause(part)]


def _readings_by_clause(sentence: str) -> list[tuple[Mention, ClaimKind | None]]:
    texts = [part for clause in clauses_of(sentence) for part in _by_verdict(clause)]
    clauses = [
        _Clause(text, mentions_in(text), bool(_UNSURE.search(text) or _REQUESTED.search(text))) for text in texts
    ]
    # "Why does 2.3.0 fail?" takes the failure for granted.
    asks_why = re.search(r"\bwhy\b|为什么|为啥|怎么回事|怎么办", texts[-1], _FLAGS)
    clauses[-1].is_unsure |= sentence.endswith(("?", "？")) and not asks_why
    for previous, clause in pairwise([_Clause("", [], False), *clauses]):
        clause.kind = None if clause.is_unsure else _kind_of(clause.text)
        if previous.kind and is_denial(clause.text) and not (clause.kind or clause.is_unsure):
            clause.kind = _OPPOSITE.get(previous.kind)
    readings = []
    for index, clause in enumerate(clauses):
        if not clause.mentions or clause.is_unsure or _SECOND_HAND.search(clause.text):
            continue
        kind = _said_of(clauses, index)
        is_advice = _ADVICE.search(clause.text) and kind in (None, ClaimKind.WORKS)
        is_past = kind is None and _FORMERLY.search(clause.text) and len(clause.mentions) == 1
        if not (is_advice or is_past or (kind is ClaimKind.FIXED and _HEARSAY.search(sentence))):
            readings += [(each, kind) for each in clause.mentions if not _is_in_passing(each, clause.text)]
    return readings


def _is_in_passing(mention: Mention, clause: str) -> bool:
    """In "after going from 2.3.0 to 2.3.2 it fails" and "unlike 2.3.0, 2.3.2 fails", only the second fails."""
    before = clause[max(0, mention.start - 60) : mention.start]
    is_untried = any(each.end() == len(before) for each in _CANNOT_MOVE.finditer(before))
    is_yardstick = _BEFORE_A_YARDSTICK.search(before) or _AFTER_A_YARDSTICK.match(clause, mention.end)
    return bool(is_untried or is_yardstick or _MOVED.match(clause, mention.end))


def _said_of(clauses: list[_Clause], index: int) -> ClaimKind | None:
    kind, has_changed = clauses[index].kind, False
    for following in clauses[index + 1 :]:
        if following.mentions or following.is_unsure:
            break
        # "2.3.0 converts it, but the outputs are wrong."
        takes_back = _CONTRAST.match(following.text) and not _ANOTHER_VERSION.search(following.text)
        # "2.3.0 runs fine for hours, then it crashes."
        has_changed |= bool(_ANOTHER_VERSION.search(following.text) or _A_CHANGE.search(following.text))
        if not has_changed and kind is not ClaimKind.FIXED and _SEQUEL.match(following.text):
            takes_back = True
        if kind is None or (takes_back and following.kind is ClaimKind.FAILS and kind is not ClaimKind.PROMISED):
            kind = following.kind
    if kind:
        return kind
    # "I tried 2.3.2, then 2.3.0, and both fail."
    if summing_up := next((each for each in clauses[index + 1 :] if _EACH_OF_THEM.search(each.text)), None):
        return summing_up.kind
    # "2.2.0, 2.3.0 and 2.3.2 all fail", and "it fails on 2.2.0, 2.3.0 and 2.3.2".
    for step in (1, -1):
        place = index
        while 0 <= place + step < len(clauses) and _run_on(*clauses[min(place, place + step) :][:2]):
            place += step
            if clauses[place].kind:
                return clauses[place].kind
    earlier = clauses[index - 1] if index else None
    return earlier.kind if earlier and not earlier.mentions and _FIXES.search(earlier.text) else None


def _run_on(one: _Clause, other: _Clause) -> bool:
    if not (one.mentions and other.mentions):
        return False
    return bool(_LISTED.fullmatch(one.text[one.mentions[-1].end :] + other.text[: other.mentions[0].start]))


def _by_verdict(clause: str) -> list[str]:
    """Parts "works on 2.3.0 and fails on 2.3.2", and "2.3.0正常2.3.2报错"."""
    mentions = mentions_in(clause)
    if len(mentions) < 2:
        return [clause]
    ends_on_a_version = _LEADS_TO_A_VERSION.search(clause, 0, mentions[-1].start) and not (
        _kind_of(last := clause[mentions[-1].end :]) or is_denial(last)
    )
    verdict_first = _kind_of(clause[: mentions[0].start]) is not None or ends_on_a_version
    cuts = [
        one.end if verdict_first else other.start
        for one, other in pairwise(mentions)
        if _kind_of(between := clause[one.end : other.start]) or is_denial(between) or _ITS_FAULT.match(between)
    ]
    return [clause[start:end] for start, end in pairwise([0, *cuts, len(clause)])]


def _kind_of(clause: str) -> ClaimKind | None:
    if _FIXED_THERE.search(clause) or _OTHER_MODELS.search(clause):
        return None
    clause = _CANNOT_MOVE.sub(" ", clause)
    if _STILL_TO_FIX.search(clause):
        return ClaimKind.FAILS if says_it_fails(clause) else None
    if _NOT_FIXED.search(clause):
        return None if _FUTURE.search(clause) else ClaimKind.FAILS
    if _IN_VAIN.search(clause):
        return ClaimKind.FAILS
    if _FIXES.search(clause) and _GOING_BACK.search(clause):
        return ClaimKind.WORKS
    if _FIXES.search(clause):
        return ClaimKind.PROMISED if _FUTURE.search(clause) else ClaimKind.FIXED
    if says_it_fails(clause) or _ITS_FAULT.search(clause):
        return ClaimKind.FAILS
    return ClaimKind.WORKS if says_it_works(clause) and not _SOMETHING_ELSE.search(clause) else None
