"""What to ask of a poster whose report gives no reproducer: only what is missing, can be had and would help."""

import re
from collections.abc import Iterator, Sequence

from triage.domain.report import ReportKind, Unfetched
from triage.domain.signature import MISMATCH, REFUSED
from triage.messages import CustomerMessage, Message
from triage.reading.prose.wording import speaks_of_a_model
from triage.reading.result import Reading
from triage.reading.text.printed import output_pairs
from triage.sources.text.links import is_picture

_FLAGS = re.IGNORECASE | re.ASCII
PICTURE = re.compile(r"截图|截圖|图片|圖片|见图|如图|screenshot|\[image\]|!\[|<img", _FLAGS)
_PASTED_ERROR = re.compile(r"^\W*(?:E |ERROR|error:|CMake Error|Traceback)|error: \S|\bE/RKNN", re.MULTILINE)
_CANNOT_SHARE = re.compile(
    r"(?:不方?便|不能|不可以|[无無没沒]办?法|不允许|不让)(?:对外|直接)?(?:提供|上[传傳]|分享|公[开開]|外[传发]|[发發给](?:出|你|您))"
    r"|保密|涉密|[机機]密|[传发]不[上了]"
    r"|\b(?:can'?t|can ?not|unable to|not (?:able|allowed|permitted) to|too (?:big|large) to) (?:\w+ )?"
    r"(?:share|upload|send|provide|post|attach|publish|disclose)|\b(?:confidential|proprietary|nda)\b",
    _FLAGS,
)
_NO_LOG = re.compile(
    r"没有?(?:任何|其他)?(?:日志|log|报错信息|错误信息)"
    r"|\b(?:no|without (?:any|an?)) (?:\w+ )?(?:log|error message|traceback)",
    _FLAGS,
)
_VENDORS_MODEL = re.compile(
    r"model.?zoo|\bzoo ?里|examples/\w|(?:官方|自带)的?(?:demo|例|示例|模型)|\b(?:sample|example) model", _FLAGS
)
_OWN_MODEL = re.compile(
    r"自己|自训|自定义|训练|不是|并非|修改|\b(?:my|our|own|custom|\w*trained|modified|not from)\b", _FLAGS
)
_VENDORS_LINK = re.compile(r"github\.com/(?:airockchip|rockchip-linux)/[^/]+(?:/?$|/(?:blob|tree|raw|releases)/)")
_OF_THE_SYSTEM = re.compile(
    r"\b(?:npu|lib\w+|kernel|linux|android|sdk|api|demo|lite|install|pip|docker|driver|adb|board)|init_runtime"
    r"|rknn_(?:server|benchmark)|程序|系[统統]|[驱驅][动動]|[编編][译譯]|板|安[装裝]|[环環]境",
    _FLAGS,
)
# Every such call has a model in it, and few of their troubles are the model's.
_OF_THE_C_API = re.compile(
    r"\brknn_(?:create_mem|destroy|set_|inputs_set|outputs_|query|dup_|register_|matmul)", _FLAGS
)
_LINKED_MODEL = re.compile(r"https?://\S+\.(?:py|onnx|pth?|tflite)\b", _FLAGS)
OTHER_FORMAT = re.compile(r"load_tensorflow|tflite|caffe|darknet|\.pb\b", _FLAGS)
_NEED_A_MODEL = (ReportKind.BUG, ReportKind.ACCURACY, ReportKind.PERFORMANCE)
_NEED_NOTHING = (ReportKind.QUESTION, ReportKind.FEATURE_REQUEST, ReportKind.OTHER)


def what_to_ask(reading: Reading, problems: Sequence[Message], unfetched: Sequence[Unfetched]) -> list[Message]:
    """The `problems` with the models that it does give come first, as they are."""
    kind, reported = reading.kind, reading.reported
    asks = list(problems)
    # What is supported can be measured for every release and chip, or else looked up by a person.
    if kind in _NEED_NOTHING or (kind is ReportKind.UNSUPPORTED and (reading.asked_about or not reading.failures)):
        return asks
    if kind in _NEED_A_MODEL and _is_about_a_model(reading):
        asks += [_for_the_file(each) for each in unfetched if _may_hold_a_model(each.name, reading.prose)]
        asks += [] if any(isinstance(each, CustomerMessage) for each in asks) else _for_the_model(reading)
    asks += _for_the_log(reading)
    if reported.version is None:
        asks.append(CustomerMessage("ask.version"))
    depends_on_chip = reported.needs_board or _is_about_a_model(reading)
    if reported.chip is None and depends_on_chip and kind not in (ReportKind.ENVIRONMENT, ReportKind.USAGE_ERROR):
        asks.append(CustomerMessage("ask.chip"))
    if reported.needs_board and reported.driver is None and kind in _NEED_A_MODEL:
        asks.append(CustomerMessage("ask.driver"))
    if reading.runtime is None and kind is ReportKind.VERSION_MISMATCH:
        asks.append(CustomerMessage("read-ask.runtime"))
    return asks


def is_of_another_format(prose: str) -> bool:
    """The poster has a model file that is not ONNX, and cannot be expected to export one."""
    return bool(OTHER_FORMAT.search(prose)) and "onnx" not in prose.lower()


def _for_the_file(file: Unfetched) -> Message:
    if file.why.code.startswith("attachment."):
        return CustomerMessage("sent.unreadable-file", name=file.name)
    return CustomerMessage("ask.unfetched-file", name=file.name)


def _may_hold_a_model(name: str, prose: str) -> bool:
    return not (is_picture(name) or _is_the_vendors(name, prose))


def _is_about_a_model(reading: Reading) -> bool:
    """A bare "it fails" is taken to be. Trouble with the board or a program is not, unless a model comes into it."""
    told = reading.reported
    is_its_fault = any(each.kind in (REFUSED, MISMATCH) or each.stage in ("load", "build") for each in told.signatures)
    if is_its_fault or told.operators:
        return True
    is_of_the_system = _OF_THE_SYSTEM.search(reading.prose)
    return not _OF_THE_C_API.search(reading.prose) and (speaks_of_a_model(reading.prose) or not is_of_the_system)


def _for_the_model(reading: Reading) -> Iterator[Message]:
    operators = reading.reported.operators
    is_withheld = _CANNOT_SHARE.search(reading.prose)
    if operators and not reading.shapes and (is_withheld or reading.kind is ReportKind.PERFORMANCE):
        yield CustomerMessage("read-ask.shapes", operator=operators[0])
    elif not is_withheld and _LINKED_MODEL.search(reading.prose) and not _VENDORS_LINK.search(reading.prose):
        yield CustomerMessage("read-ask.exported-model")
    elif not is_withheld and (_OWN_MODEL.search(reading.prose) or not _VENDORS_MODEL.search(reading.prose)):
        yield CustomerMessage("ask.model-file" if is_of_another_format(reading.prose) else "ask.model")


def _for_the_log(reading: Reading) -> Iterator[Message]:
    prose = reading.prose
    is_given = reading.failures or _PASTED_ERROR.search(prose) or output_pairs(prose)
    if is_given or _NO_LOG.search(prose) or reading.kind is ReportKind.PERFORMANCE:
        return
    if reading.kind in (ReportKind.ENVIRONMENT, ReportKind.VERSION_MISMATCH) or not _is_about_a_model(reading):
        yield CustomerMessage("read-ask.output")
    else:
        yield CustomerMessage("ask.log-as-text") if PICTURE.search(prose) else CustomerMessage("ask.log")


def _is_the_vendors(link: str, prose: str) -> bool:
    """One into its repositories, or one that its programs print as the place to update from."""
    printed = re.search(rf"(?:(?:runtime|update) from|according to):\s+{re.escape(link)}", prose)
    return bool(printed or _VENDORS_LINK.search(link))
