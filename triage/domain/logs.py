"""Reading failures out of toolkit logs: our own, and those pasted into posts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from triage.domain.operators import operators_in
from triage.domain.signature import Signature

_MAX_LINE = 2000
_MAX_SHOWN = 300
_MAX_FAILURES = 30
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_PROGRESS_BAR = re.compile(r"^I [\w ]{1,40}: {0,3}\d+%\|[^\n\]]{0,300}\]", re.MULTILINE)

_METHODS = "config|load_[a-z]+|build|export_rknn|init_runtime|inference|accuracy_analysis"
# Where a new line would start, had the paste not lost its line breaks.
_LINE_STARTS = (
    rf"[EWI] (?:(?:{_METHODS}|RKNN(?:API)? {{0,9}}): |Catch exception| {{2,9}}File \"|={{9}}|rknn[- ])",
    r"E (?:Traceback|During handling|[\w.]{1,120}(?:Error|Exception): |Exception: )|Fatal: Meet|已放弃|段错误",
    r"(?<=call last\): )[A-Z]\w{0,60}: ",
    r'File "[^"]{1,300}", line \d|(?<= )(?:[a-z_]\w{0,40}\.){2,8}[A-Z]\w{1,60}: ',
    r"Ruler?: \w|Op type: \w|During handling of the above|terminate called ",
    r"(?:Aborted|Segmentation fault|Illegal instruction|Bus error|Floating point exception) \(",
)
_GLUED = re.compile(rf"(?<![A-Za-z0-9_])(?={'|'.join(_LINE_STARTS)})")
# Quotation marks and an editor's line number, then the toolkit's own mark.
_PREFIX = re.compile(rf"[\s>]*+(?:\d{{1,5}}[.:|]?\s+)?(?:[ET] (?:({_METHODS}):(?: |$))?)?")
_CAUGHT = re.compile(r"Catch exception when (load|build|init|export|inference)")
_RULE = re.compile(r"\s*Ruler?: (\w+)")
_DUMPED_OP = re.compile(r"\s*Op type: (\w+)")
_FRAME = re.compile(r'\s*File "([^"]*)", line \d+, in (\S+)')
_TOOLKIT_FILE = re.compile(r"(?:^|[/\\])rknn[/\\](?:api|base|utils)[/\\](?!rknn_log\.|rknn\.py)")
_TRACEBACK = "Traceback (most recent call last)"
_ELLIPSIS = re.compile(r"\s*[\[(]?(?:\.{3,}|…+)")
_CHAINED = re.compile(r"During handling of the above|The above exception was the direct cause")
_EXCEPTION = re.compile(r"(?<![\w.])(?:\w+\.){0,8}([A-Z]\w{0,60}(?:Error|Exception)|Exception)(?::\s*(.*)|$)", re.ASCII)
_EXCEPTION_AFTER_FRAMES = re.compile(r"(?:\w+\.){1,8}([A-Z]\w+): (.*)|(StopIteration)$")
_BARE_ERROR = re.compile(r"(?:Calc node|Try match|Unknow layer|Not match|Fatal: |No lowering found).*")
# onnxruntime's exceptions have no "Error" in their names, and are often pasted without their traceback.
_OF_ONNXRUNTIME = re.compile(r"(?:_state\.([A-Z]\w{1,40}): )?(\[ONNXRuntimeError\] : \d.*)")
_UNCAUGHT = re.compile(r"terminate called after throwing an instance of '([\w:]+)'")
_SIGNALS = {
    "SIGSEGV": re.compile(r"segmentation fault|\bsegfault|SIGSEGV|段错误|段錯誤|程式記憶體區段錯誤", re.I),
    "SIGABRT": re.compile(r"\bAborted\b|SIGABRT|已放弃|已中止|已經終止"),
    "SIGFPE": re.compile(r"floating point exception|SIGFPE|浮点数例外", re.I),
    "SIGBUS": re.compile(r"\bbus error|SIGBUS|总线错误", re.I),
    "SIGILL": re.compile(r"illegal instruction|SIGILL|非法指令", re.I),
}
_STAGES = {"export_rknn": "export", "init": "init_runtime"}
_NATIVE_MARK = r"E RKNN(?:API)? {0,9}: ?+(?:\[[\d:.]+\] ?)?+"
_WARNING = re.compile(rf"^{_NATIVE_MARK}(?!Unkown op target)(.*)", re.MULTILINE)
_NATIVE = re.compile(rf"\s*{_NATIVE_MARK}(.*)")
# Printed in runs that pass, and around an error without being it.
_NATIVE_NOISE = re.compile(r"Unkown op target|\W*$|\s*(?:API|DRV):|RKNN VERSION:|\s*(?:core_num|ori_|dilation_)")
# What follows the error that it belongs to: a row of a layer's sizes, or a plea to the reader.
_POSTSCRIPT = re.compile(r"\s*(?:(?:\w{1,30}[ =:]{1,3}-?\d{1,12}\b,? ?){3}|[Pp]lease )")
# The build goes on after this one, so it is the failure only where there is no other.
_NOT_FATAL = "REGTASK"
_BUILD_STARTED = re.compile(r"I rknn bui\w+ \.\.\.")
_BUILD_ENDED = re.compile(r"I rknn bui\w+ done")

# The poster's own words, or the runtime's standing advice.
_AFTER_MESSAGE = re.compile(r"(?:[\u3000-\u303f\u3400-\u9fff\uff00-\uffef`]|, (?:please try updating|If using rknn)).*")
# The same, but for Chinese within a path or a name, and backticks that come in pairs.
_AFTER_LINE = re.compile(
    r"(?:(?<![/\\'\"_\u3400-\u9fff])[\u3000-\u303f\u3400-\u9fff\uff00-\uffef]"
    r"|, (?:please try updating|If using rknn)|```).*|(?<!\w)`\W*$"
)
_PLACE_OF_ERROR = re.compile(r"\b(?:in|for) ([A-Z]\w+)")
_TENSORFLOW_OP = re.compile(r"/\w+' \(op: '\w+'\)")
_QUOTED = re.compile(r"""(?<!\w)(?:'([^']*)(?:'|$)|"([^"]*)(?:"|$))""")
_LABELLED_NAME = re.compile(r"\b((?:input|output|name|node|tensor|layer)s?(?: is)?\s?[:=]\s?)[^\s,)]+", re.I)
_NAME_IN_BRACKETS = re.compile(r"\b([Nn]ode|arg) \([^()]{0,200}\)")
_NAME_OR_NUMBER = re.compile(r"aten::\w+|[\w./\\:+-]+")


@dataclass(frozen=True)
class Failure:
    signature: Signature
    line: str
    # Where that line starts in the text.
    position: int


def clean_log(text: str) -> str:
    """Without colours, progress bars, or anything that a terminal or a database would act on."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    text = _PROGRESS_BAR.sub("", _CONTROL.sub("", text))
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())


def stage_of(method: str | None) -> str | None:
    return "load" if method and method.startswith("load") else _STAGES.get(method or "", method)


def warnings_in(log: str) -> tuple[str, ...]:
    """Native error lines. Some come with a right simulator run and a wrong result on the board."""
    distinct = {plain_message(line): line[:300] for line in reversed(_WARNING.findall(log))}
    return tuple(reversed(distinct.values()))[:10]


def survived_errors(text: str) -> list[Failure]:
    """The compiler's errors in a log whose build went on. None if anything else failed."""
    going_on = _BUILD_ENDED.sub(lambda ended: " " * len(ended[0]), text)
    found = [each for each in failures_in(going_on) if _NATIVE.match(each.line) and not each.signature.kind]
    fatal = [each for each in failures_in(text) if _NOT_FATAL not in each.line or each.signature.kind]
    return [] if fatal else [each for each in found if each.signature.words]


def last_words(log: str) -> Signature:
    """What a run that crashed said of the cause: the compiler's error line, or else a C++ exception's type."""
    crashes = [each.signature for each in failures_in(f"{log}\nAborted") if each.signature.is_crash]
    return Signature(message=crashes[-1].message, line=crashes[-1].line) if crashes else Signature()


def signature_of(message: str) -> Signature:
    """What an error's message alone tells: masked for comparing, and as it stands for people."""
    native = _NATIVE.match(message)
    line = " ".join(_AFTER_LINE.sub("", native[1] if native else message).split())[:_MAX_SHOWN]
    return Signature(message=plain_message(message) or None, ops=_operators_of(message), line=line or None)


def plain_message(message: str) -> str:
    """The message without names, numbers and paths."""

    def quoted(match: re.Match[str]) -> str:
        text = match.group(1) or match.group(2) or ""
        return text if text.startswith("aten::") else "_"

    def word(match: re.Match[str]) -> str:
        text = match.group()
        body = text.rstrip(".:")
        if text.startswith("aten::") or re.fullmatch(r"[A-Za-z+-]*", body):
            return text
        return "_" + text[len(body) :]

    native = _NATIVE.match(message)
    message = _NAME_IN_BRACKETS.sub(r"\1 (_)", native[1] if native else message)
    text = _LABELLED_NAME.sub(r"\1_", _QUOTED.sub(quoted, _AFTER_MESSAGE.sub("", message)))
    text = re.sub(r"_(?:[\s,]{1,4}_)+,?", "_", _NAME_OR_NUMBER.sub(word, text))
    return " ".join(text.split()).rstrip(".;! ")[:200]


def failures_in(text: str) -> list[Failure]:
    """Each distinct failure, in order. A chain of exceptions is one failure: its first."""
    reader = _Reader()
    for position, line in _lines(text):
        reader.read(line, position)
    return reader.finish()


def _lines(text: str) -> Iterator[tuple[int, str]]:
    position = 0
    for line in text.split("\n"):
        for part in _GLUED.split(line):
            if part.strip():
                yield position, part[:_MAX_LINE].rstrip()
            position += len(part)
        position += 1


class _Reader:
    def __init__(self) -> None:
        self._failures: list[Failure] = []
        self._context = Signature()
        self._in_traceback = False
        self._chained = False
        # Where a fusion dump starts, until an error claims it.
        self._dump: tuple[str, int] | None = None
        # An error of the compiler or the runtime, until it is seen what came of it.
        self._native: Failure | None = None
        # The compiler goes on after a harmless error and dies on a fatal one, so its last counts. The runtime
        # follows its first with the consequences, unless it has repeated that one and so survived it.
        self._is_building = self._native_is_repeated = False
        # What counts only where there is no other failure.
        self._last_resort: Failure | None = None

    def finish(self) -> list[Failure]:
        self._finish_dump()
        self._finish_native()
        # A failure that was filled in late may have come to agree with an earlier one.
        found, self._failures = self._failures, []
        for failure in found or filter(None, [self._last_resort]):
            self._keep(failure.signature, failure.line, failure.position)
        return self._failures

    def read(self, line: str, position: int) -> None:
        if native := _NATIVE.match(line):
            self._read_native(native[1], line, position)
            return
        prefix = _PREFIX.match(line)
        assert prefix
        method, text = prefix.group(1), line[prefix.end() :]
        if method:
            self._context = replace(self._context, stage=stage_of(method))
        if _BUILD_ENDED.match(text):
            self._native, self._is_building = None, False
        elif _BUILD_STARTED.match(text):
            self._is_building = True
        elif "rknn-toolkit" in text and text.startswith(("I ", "W ")):
            self._finish_native()
        if frame := _FRAME.match(text):
            self._read_frame(*frame.groups())
            text = text[frame.end() :]
        if self._in_traceback and (dots := _ELLIPSIS.match(text)):
            # The innermost frame may be among those left out.
            self._context, text = replace(self._context, function=None), text[dots.end() :]
        if not self._read_context(text, position):
            self._read_error(text, bool(method), line, position)

    def _read_native(self, text: str, line: str, position: int) -> None:
        if not (_NATIVE_NOISE.match(text) or (self._native and _POSTSCRIPT.match(text))):
            found = Failure(signature_of(text), line.strip(), position)
            if text.startswith(_NOT_FATAL):
                self._last_resort = self._last_resort or found
            elif self._native and self._native.signature == found.signature:
                self._native_is_repeated = True
            elif self._native is None or self._is_building or self._native_is_repeated:
                self._native, self._native_is_repeated = found, False

    def _read_frame(self, file: str, name: str) -> None:
        self._in_traceback = True
        if _TOOLKIT_FILE.search(file):
            parts = name.split(".")
            owner = parts[-2:-1] if len(parts) > 1 and parts[-2][:1].isupper() else []
            # A paste may start after the line that names the stage.
            stage = stage_of(parts[-1]) if owner == ["RKNNBase"] and re.fullmatch(_METHODS, parts[-1]) else None
            function = ".".join([*owner, parts[-1]])
            self._context = replace(self._context, stage=self._context.stage or stage, function=function)

    def _read_context(self, text: str, position: int) -> bool:
        context = self._context
        if caught := _CAUGHT.search(text):
            self._context = replace(context, stage=stage_of(caught.group(1)))
        elif rule := _RULE.match(text):
            self._finish_dump()
            self._context, self._dump = Signature(stage="build", rule=rule.group(1)), (rule.group(), position)
        elif op := _DUMPED_OP.match(text):
            self._context = replace(context, ops=tuple(dict.fromkeys((*context.ops, op.group(1))))[:20])
        elif _CHAINED.search(text) or _TRACEBACK in text:
            self._chained |= bool(_CHAINED.search(text))
            self._in_traceback = True
        else:
            return False
        return True

    def _read_error(self, text: str, is_marked: bool, line: str, position: int) -> None:
        match = _EXCEPTION_AFTER_FRAMES.match(text.lstrip()) if self._in_traceback else None
        if match:
            self._add(match.group(1) or match.group(3), match.group(2) or "", line, position)
        elif (match := _EXCEPTION.search(text)) and (match.group(2) is not None or not text[: match.start()].strip()):
            if not (self._in_traceback and text.startswith("  ") and match.start() > 4):
                self._add(match.group(1), match.group(2) or "", line, position)
        elif uncaught := _UNCAUGHT.search(text):
            self._crash(Signature(kind="SIGABRT", message=uncaught[1], line=uncaught[1]), line, position)
        elif name := next((name for name, words in _SIGNALS.items() if words.search(text)), None):
            self._crash(Signature(kind=name), line, position)
        elif (is_marked and text and not self._in_traceback and "version:" not in text) or _BARE_ERROR.match(text):
            self._add(None, text, line, position)
        elif (match := _OF_ONNXRUNTIME.search(text)) and not text.startswith(("W ", "I ", "D ")):
            lone = replace(signature_of(match[2]), kind=match[1])
            self._last_resort = self._last_resort or Failure(lone, line.strip(), position)

    def _crash(self, signature: Signature, line: str, position: int) -> None:
        native, self._native = self._native, None
        if native:
            self._keep(replace(native.signature, kind=signature.kind), native.line, native.position)
        else:
            self._keep(signature, line, position)

    def _add(self, kind: str | None, message: str, line: str, position: int) -> None:
        found = _filled(self._context, replace(signature_of(message), kind=kind))
        native, self._native, self._dump = self._native, None, None
        if native and kind == "Exception":
            # All that the wrapper of the runtime says is an error code.
            found = replace(
                found, message=native.signature.message, ops=native.signature.ops, line=native.signature.line
            )
        last = self._failures[-1].signature if self._failures else None
        if last and last.message == found.message and (self._chained or not last.kind):
            # The same words again, in a wrapper or with their traceback: keep the fuller reading.
            self._failures[-1] = replace(self._failures[-1], signature=_filled(last, found))
        elif not (last and self._chained):
            self._keep(found, line, position)
        self._context = Signature() if kind else self._context
        self._in_traceback = self._chained = False

    def _finish_native(self) -> None:
        native, self._native = self._native, None
        if native:
            self._keep(native.signature, native.line, native.position)

    def _finish_dump(self) -> None:
        """A dump with no exception after it: the paste ends there, or the error came first."""
        if self._dump is None:
            return
        # Of a traceback that is cut short, the last frame is not the innermost.
        context = replace(self._context, function=None)
        last = self._failures[-1] if self._failures else None
        if last and last.signature.stage == "build" and not (last.signature.kind or last.signature.rule):
            self._failures[-1] = replace(last, signature=_filled(last.signature, context))
        else:
            self._keep(context, *self._dump)
        self._dump = None

    def _keep(self, signature: Signature, line: str, position: int) -> None:
        """A title often quotes part of the error that the log then gives in full."""
        for place, known in enumerate(self._failures):
            if known.signature.agrees_with(signature):
                self._failures[place] = replace(known, signature=_filled(known.signature, signature))
                return
        if len(self._failures) < _MAX_FAILURES:
            self._failures.append(Failure(signature, line.strip(), position))


def _operators_of(message: str) -> tuple[str, ...]:
    text = _TENSORFLOW_OP.sub("", _AFTER_MESSAGE.sub("", message))
    # "in Sub" names the operator, though "Sub" alone could be any word.
    named = operators_in(_PLACE_OF_ERROR.sub(r"op \1", text))
    # An exporter names weights after the Constant that holds them, which is not what failed.
    return tuple(op for op in named if op != "Constant") or named


def _filled(first: Signature, again: Signature) -> Signature:
    fuller = max(first, again, key=lambda each: (len(each.message or ""), len(each.line or "")))
    return Signature(
        first.stage or again.stage,
        again.kind or first.kind,
        first.function or again.function,
        first.rule or again.rule,
        max(first.message or "", again.message or "", key=len) or None,
        tuple(dict.fromkeys(first.ops + again.ops)),
        fuller.line,
    )
