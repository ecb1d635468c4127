"""Toolkit versions, as people and logs write them."""

import re
from dataclasses import dataclass
from itertools import islice

from packaging.version import Version

from triage.domain.products import PRODUCTS, TOOLKIT2, full_version

_NUMBER = r"(?P<number>[12]\.\d{1,2}(?:\.\d{1,2})?)(?:-?(?:beta|b)(?P<beta>\d{0,2})(?![a-z]))?(?!\d|\.\d)"
_FILLER = r"(?>[\s:：=(（,，_`*|<>-]|version|ver\b|版本号?|用?的|是|为|is\b|v)"
# A 2 that a dot follows starts the version: `toolkit2.3.0` is 2.3.0.
_NAMED = re.compile(
    rf"(?:tool?[-_ ]?kits?(?:[-_ ]?lite)?[-_ ]?(?P<two>2(?![.\d]))?|(?<![a-z])rknn(?:[-_ ]?lite(?:2(?![.\d]))?)?)"
    rf"{_FILLER}{{0,40}}?{_NUMBER}",
    re.IGNORECASE | re.ASCII,
)
_BARE = re.compile(rf"(?<![A-Za-z0-9_./+-])(?P<v>v)?{_NUMBER}", re.IGNORECASE | re.ASCII)
_SOMETHING_ELSE = (
    r"(?:python|torch\w*|onnx[\w-]*|tensorflow[\w-]*|\btf|keras|numpy|opencv[\w-]*|protobuf|ubuntu|debian|android|"
    r"cuda|gcc|driver|drv|api|驱动|驅動|rknpu2?|librknn\w*|rknn_server|runtime|model|transfer|opset|paddle\w*|"
    r"ultralytics|yolo\w*|scale\w*|kernel|固件|firmware|transformers|timm|mxnet|caffe|scipy|"
    r"loss|mean|std|eps|error of|diff\w*|cosine|误差|相似度|pip|conda|gradle|ndk|sdk|mmcv|server|compiler)"
)
_OF_SOMETHING_ELSE = re.compile(
    rf"(?:{_SOMETHING_ELSE}(?:`? ?(?:版本)?(?:升级?|更新|降级?|换)[到至成为])?"
    rf"|(?:(?:up|down)grad|updat|bump|pinn?)\w* (?:the |my )?`?(?:py)?{_SOMETHING_ELSE}`? to){_FILLER}{{0,30}}$",
    re.IGNORECASE | re.ASCII,
)
_RUNTIME_NAME = (
    r"(?:(?:lib)?rknn_?m?rt(?:\.so)?|rknn[-_ ]server|rknpu2|(?<![a-z_])(?<!onnx )(?<!cuda )runtime|运行时库?|运行库)"
)
_RUNTIMES = (
    re.compile(rf"(?:{_RUNTIME_NAME}|\b(?:sdk|api)(?= version:)){_FILLER}{{0,30}}?{_NUMBER}", re.I | re.A),
    re.compile(
        rf"(?<![\w.]){_NUMBER} ?(?:版本)?的? ?(?:{_RUNTIME_NAME}|(?:rknn.?)?api\b)(?!{_FILLER}{{0,30}}\d| error)",
        re.I | re.A,
    ),
)
_LOGGED = (
    re.compile(r"(?:rknn-toolkit2?|(?<=, )toolkit) version:.{0,60}"),
    re.compile(r"(?:librknnc|rknn-toolkit-lite2?) version:.{0,60}"),
    re.compile(r'File "[^"\n]{0,300}"'),
)
_BUILD = re.compile(r"\w* \([0-9a-f]{6}")
_ERROR = re.compile(r"^E (?!RKNN: )|^Traceback|core dumped", re.MULTILINE)
_RELEASES = {release for product in PRODUCTS.values() for release in product.releases}


@dataclass(frozen=True)
class Mention:
    version: str
    start: int
    end: int
    # Whether the toolkit is named beside it.
    named: bool
    product: str | None
    # Written as no measurement would be, and the number of a public release.
    is_release: bool


def mentions_in(text: str) -> list[Mention]:
    found = {match.start("number"): _mention(match, named=True) for match in _NAMED.finditer(text)}
    taken = {*found, *(each.start for each in runtimes_in(text))}
    for match in _BARE.finditer(text):
        before = text[max(0, match.start() - 50) : match.start()]
        if match.start("number") in taken or _OF_SOMETHING_ELSE.search(before):
            continue
        mention = _mention(match, named=False)
        measurement = re.match(r"\s?(?:%|倍|x\b|ms|s\b|[KMG]B|e-)", text[match.end() : match.end() + 3])
        # No release has had a two-digit minor number, and most other packages have.
        is_full = match["number"].count(".") == 2 and Version(mention.version).minor < 10
        if is_full or _is_marked(match) or (mention.version in _RELEASES and not measurement):
            found[mention.start] = mention
    return [found[start] for start in sorted(found)]


def runtimes_in(text: str) -> list[Mention]:
    """Versions of the board's library or server. What one printed, with its build, comes before what was typed."""
    toolkits = {match.start("number") for match in _NAMED.finditer(text)}
    found = (match for each in _RUNTIMES for match in each.finditer(text) if match.start("number") not in toolkits)
    return sorted((_mention(match, named=False) for match in found), key=lambda each: not _BUILD.match(text, each.end))


def logged_versions(prose: str) -> list[tuple[Mention, str]]:
    """Each with its line. Failing the toolkit's banner: its compiler's or its runtime's, or a traceback's paths."""
    for pattern in _LOGGED:
        banners = list(islice(pattern.finditer(prose), 20))
        # Of the logs of several runs, those with an error.
        ends = [*(each.start() for each in banners[1:]), len(prose)]
        failed = [
            each for each, end in zip(banners, ends, strict=False) if _ERROR.search(prose, each.start() - 2, end - 2)
        ]
        lines = (match[0] for match in failed or banners)
        read = ((mentions_in(line.replace("librknnc", "toolkit2")), line) for line in lines)
        if found := [(mentions[0], line) for mentions, line in read if mentions and mentions[0].named]:
            return found
    return []


def _mention(match: re.Match[str], named: bool) -> Mention:
    beta = "" if match["beta"] is None else f"b{match['beta'] or 0}"
    version = full_version(Version(match["number"] + beta))
    is_second = match.groupdict().get("two") or version.startswith("2.")
    is_release = version in _RELEASES and (match["number"].count(".") == 2 or _is_marked(match))
    return Mention(version, match.start("number"), match.end(), named, TOOLKIT2 if is_second else None, is_release)


def _is_marked(match: re.Match[str]) -> bool:
    before, after = match.string[max(0, match.start() - 12) : match.start()], match.string[match.end() :][:2]
    labelled = re.search(r"(?:版本|version)[\s:：是为]*$", before, re.IGNORECASE)
    return bool(match.groupdict().get("v") or labelled or re.match(r"\s?版", after))
