"""Which product, chip and driver a report is about, and whether its bug needs a board."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from triage.domain.products import PRODUCTS, TOOLKIT1, TOOLKIT2, TOOLKIT2_FIRST_PUBLISHED, product_of_chip
from triage.domain.signature import MISMATCH, Signature
from triage.reading.prose.versions import mentions_in, runtimes_in
from triage.reading.prose.wording import asserted, clauses_of, says_it_fails, says_it_works, sentences_of

_FLAGS = re.IGNORECASE | re.ASCII
_CONTEXT = 120
# The toolkit names a default where the poster set none.
_CHIP = re.compile(r"(?<![a-z0-9])(r[kv])[- _]?(\d{4})(?! as default)[- ]?(pro|b(?![a-z]))?", _FLAGS)
_BARE_CHIP = re.compile(
    r"(?:(?<=\d\.\d/)|(?<![\w.\[/:=*×-]))(?<!\w\()(?<!\d, )(?<!\d,)"
    r"(35[678]\d|3399|11[02]\d|180\d)(pro|b|s)?(?![\w\]*×]|[.,] ?\d|,\))",
    _FLAGS,
)
_OTHER_NAMES = {
    "rk3588": re.compile(r"\brock ?5[abc]?\b|orange ?pi ?5|香橙派 ?5|nanopi r6|nanopc[- ]t6", _FLAGS),
    "rk3566": re.compile(r"orange ?pi ?3b|radxa zero ?3", _FLAGS),
    # Only the Pro has an NPU, so that is what a plain RK3399 means when no other chip is named.
    "rk3399pro": re.compile(r"rk[- _]?3399", _FLAGS),
}
_DRIVER = re.compile(
    r"(?:\bDRV:\s+|(?:\bdriver(?: information)?|驱动|驅動|\brknpu)"
    r"(?>[\s:：,=|*`]|version|版本号?|是|为|is\b|v|已经?|[升更][级新][到至]?|up(?:dat|grad)ed|to\b|now\b){0,30})(\d\.\d{1,2}\.\d{1,2}\w*)",
    _FLAGS,
)
_LOG_SIGNS = {
    TOOLKIT2: re.compile(
        r"toolkit(?:-lite)?2 version|\bE (?:build|load_\w+|config|inference|init_runtime): |graph_optimizer\.py|"
        r"ir_graph\.py|librknn(?:c|rt)|Show op fuse match nodes|\b[EWID] RKNN: "
    ),
    TOOLKIT1: re.compile(
        r"rknn-toolkit version|RKNNlib|\bE (?:Catch exception when|Calc node|Try match|Unknow layer)|librknn_runtime"
    ),
}
_SECOND_BY_NAME = re.compile(r"tool[-_ ]?kit[-_ ]?(?:lite[-_ ]?)?2|rk35[68]x|rknpu2", _FLAGS)
_FIRST_BY_ARGUMENT = re.compile(r"channel_mean_value|reorder_channel|pre_compile|dynamic_fixed_point")
_ON_A_BOARD = re.compile(
    r"板子|板端|板上|[开開][发發]板|[连連]板|真机|实机|设备上|\bnpu ?上|"
    r"\bon (?:the |my |a |our )?(?:\w+ )?(?:board|device|npu|hardware)\b|"
    r"\bon[- ]device\b|librknnrt",
    _FLAGS,
)
_BOARD_LOG = re.compile(
    r"RKNN_ERR_|failed to submit|rknn_(?:init|run) (?:fail|error)|Invalid RKNN model version|[Uu]nsupport (?:CPU|cpu)"
    # The runtime's own memory, the kernel module, and Android's log.
    r"|npu memory|RKNPU \w+\.npu|\b[EF] (?:RKNN|libc) +:"
)
_BUT_NOT_THE_BOARD = re.compile(r"\bbut the (?:board|device|npu) (?:is|does)(?: not|n't)", _FLAGS)
ON_THE_SIMULATOR = re.compile(r"模拟器|模擬器|仿真|simulat", _FLAGS)


class Found(NamedTuple):
    value: str
    # The words of the post that say so. Empty where none do.
    words: str


def words_around(text: str, position: int) -> str:
    """The line, or as much of it as makes a quotation."""
    before, after = text[max(0, position - _CONTEXT) : position], text[position : position + _CONTEXT]
    return (before.rpartition("\n")[2] + after.partition("\n")[0]).strip()


def chip_in(text: str, prose: str, target: str | None) -> Found | None:
    """The script's `target`. Failing that the first that is named, but for one on which the post says all is well."""
    named = list(_named_chips(text))
    for chip, _ in _named_chips(target or ""):
        return next((each for each in named if each.value == chip), Found(chip, ""))
    clauses = [clause for sentence in sentences_of(prose) for clause in clauses_of(sentence)]
    named += [chip for clause in clauses for chip in _numbered_chips(clause)]
    named += [found for chip, names in _OTHER_NAMES.items() if (found := _sign(chip, names, text))]
    if len({chip.value for chip in named}) > 1:
        verdicts = [(chip, each) for each in clauses for chip, _ in (*_named_chips(each), *_numbered_chips(each))]
        good = {chip for chip, clause in verdicts if says_it_works(clause)}
        named.sort(key=lambda chip: chip.value in good)
    return next(iter(named), None)


def _named_chips(text: str) -> Iterator[Found]:
    for match in _CHIP.finditer(text):
        name = (match[1] + match[2]).lower()
        if chip := next(filter(product_of_chip, (name + (match[3] or "").lower(), name)), None):
            yield Found(chip, words_around(text, match.start()))


def _numbered_chips(text: str) -> Iterator[Found]:
    for match in _BARE_CHIP.finditer(text):
        number, suffix = match[1], (match[2] or "").lower()
        chips = (f"{maker}{number}{end}" for end in (suffix, "", "pro") for maker in ("rk", "rv"))
        if chip := next(filter(product_of_chip, chips), None):
            yield Found(chip, words_around(text, match.start()))


def _sign(value: str, sign: re.Pattern[str], text: str) -> Found | None:
    match = sign.search(text)
    return Found(value, words_around(text, match.start())) if match else None


def driver_in(text: str) -> Found | None:
    match = _DRIVER.search(text)
    return Found(match[1], words_around(text, match.start(1))) if match else None


def runtime_in(text: str) -> Found | None:
    return next((Found(each.version, words_around(text, each.start)) for each in runtimes_in(text)), None)


def product_of(text: str, prose: str, chip: Found | None, posted_on: date | None) -> Found | None:
    """The surest sign first. The two products share version numbers, and people mix up their names."""
    if posted_on and posted_on < TOOLKIT2_FIRST_PUBLISHED:
        return Found(TOOLKIT1, "")
    if signs := [(match.start(), product) for product, sign in _LOG_SIGNS.items() if (match := sign.search(text))]:
        return Found(min(signs)[1], words_around(text, min(signs)[0]))
    if chip and (product := product_of_chip(chip.value)):
        return Found(product, chip.words)
    if found := _sign(TOOLKIT2, _SECOND_BY_NAME, text):
        return found
    for mention in sorted(mentions_in(prose), key=lambda mention: not mention.product):
        owners = [name for name, product in PRODUCTS.items() if mention.version in product.releases]
        if mention.product or len(owners) == 1 or mention.named:
            return Found(mention.product or next(iter(owners), TOOLKIT1), words_around(prose, mention.start))
    return _sign(TOOLKIT1, _FIRST_BY_ARGUMENT, text)


def needs_board(prose: str, signatures: Sequence[Signature]) -> Found | None:
    if any(signature.stage in ("load", "build") for signature in signatures):
        return None
    on_board = _sign("true", _BOARD_LOG, prose) or _sign("true", _BUT_NOT_THE_BOARD, prose)
    # Wrong values that the simulator does not show can only have come from a board.
    is_mismatch = any(signature.kind == MISMATCH for signature in signatures)
    for sentence in sentences_of(prose):
        clauses = clauses_of(asserted(sentence))
        for index, clause in enumerate(clauses):
            # "On the board, the values are wrong": the verb may come in the next clause.
            places = (_ON_A_BOARD, ON_THE_SIMULATOR)
            following = [each for each in clauses[index + 1 : index + 2] if not any(p.search(each) for p in places)]
            following = [] if says_it_works(clause) and ON_THE_SIMULATOR.search(clause) else following
            fails = says_it_fails(" ".join([clause, *following]))
            if fails and ON_THE_SIMULATOR.search(clause) and not _ON_A_BOARD.search(clause):
                return None
            is_only_there = is_mismatch and says_it_works(clause) and ON_THE_SIMULATOR.search(clause)
            if is_only_there or (fails and _ON_A_BOARD.search(clause)):
                on_board = on_board or Found("true", sentence)
    return on_board
