"""What identifies a failure, whichever model or post it came from."""

import re
from dataclasses import dataclass, field

from triage.domain.pictures import reads_like
from triage.messages import Message, verbatim

MISMATCH = "mismatch"
TIMEOUT = "timeout"
# A crash whose signal is not known.
CRASH = "crash"
# A poster's word that the model does not convert, with no log to say how.
REFUSED = "refused"
# Wordings that many unrelated faults share.
_GENERIC_MESSAGES = re.compile(
    r"dimensions must be|out of (?:range|bounds)|not in (?:list|container)|try match|object (?:has no|is not)|"
    r"not supported between|unsupported operand|unexpected keyword|could not (?:be )?broadcast|cannot reshape|"
    r"values to unpack|division (?:or modulo )?by zero|referenced before assignment|ONNXRuntimeError|"
    r"failed to (?:submit|config layer)|REGTASK|truth value of",
    re.IGNORECASE,
)

# The `message` that a mismatch can have.
_MISMATCH_CODES = {
    "wrong values": "title.wrong-values",
    "wrong output shape": "title.wrong-shape",
    "wrong number of outputs": "title.wrong-number",
    "NaN or infinite values": "title.not-finite",
    "collapsed by quantization": "quantized.collapsed",
    "more quantization loss than on another release": "quantized.worse",
}


@dataclass(frozen=True)
class Signature:
    """A part that is None is unknown, and differs from nothing."""

    stage: str | None = None
    # An exception's name, a signal's name, or one of the four above.
    kind: str | None = None
    function: str | None = None
    rule: str | None = None
    # Without names, numbers and paths.
    message: str | None = None
    # Operator types that the failure itself gives away.
    ops: tuple[str, ...] = ()
    # The message as one log had it, for people to read. It plays no part in comparing.
    line: str | None = field(default=None, compare=False, repr=False)
    # Of a hang: the rules that fire over and over. Some only tidy up, so they are not compared either.
    loop: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # Read from a screenshot, so its words may have slips.
    is_pictured: bool = field(default=False, compare=False, repr=False)

    def agrees_with(self, other: "Signature") -> bool:
        if REFUSED in (self.kind, other.kind):
            return {self.family, other.family} <= {"error", CRASH}
        is_pictured = self.is_pictured or other.is_pictured
        pairs = list(zip(self._parts, other._parts, strict=True))
        if not (self.is_crash and other.is_crash and CRASH in (self.kind, other.kind)):
            pairs.append((self.kind, other.kind))
        # An error is not a crash or a mismatch, unless it is a bare line and the other ended on a line too.
        both_speak = self.message and other.message and None in (self.kind, other.kind)
        if self.family and other.family and self.family != other.family and not both_speak:
            return False
        same = reads_like if is_pictured else str.__eq__
        if any(mine and theirs and not same(mine, theirs) for mine, theirs in pairs):
            return False
        is_misread = is_pictured and _differ_by_slips(self, other)
        if self.message and other.message and not (is_misread or _same_words(self.message, other.message)):
            return False
        return not (self.ops and other.ops) or bool(set(self.ops) & set(other.ops))

    @property
    def is_crash(self) -> bool:
        return bool(self.kind and (self.kind == CRASH or self.kind.startswith("SIG")))

    @property
    def is_generic(self) -> bool:
        """Says too little to call two failures the same bug."""
        if self.kind in (MISMATCH, TIMEOUT, REFUSED) or self.is_crash:
            return True
        message = self.message or ""
        telling = "aten::" in message or (len(self.words) >= 3 and not _GENERIC_MESSAGES.search(message))
        return not (telling or (self.rule and self.kind and self.function))

    @property
    def words(self) -> list[str]:
        return re.findall(r"aten::\w+|[A-Za-z]+", self.message or "")

    def bears_out(self, other: "Signature") -> bool:
        """Agrees in something that both know, and not merely for lack of anything to disagree on."""
        both = [(self.rule, other.rule), (self.function, other.function), (self.words, other.words)]
        leaves_no_log = REFUSED in (self.kind, other.kind) or self.family == other.family not in ("error", None)
        same_node = bool(self.kind and other.kind and self.ops and other.ops)
        return self.agrees_with(other) and (leaves_no_log or same_node or any(map(all, both)))

    @property
    def _parts(self) -> tuple[str | None, ...]:
        return self.stage, self.function, self.rule

    @property
    def family(self) -> str | None:
        if self.is_crash or self.kind in (MISMATCH, TIMEOUT):
            return CRASH if self.is_crash else self.kind
        return "error" if self.kind or self.message or self.rule else None

    @property
    def symptom(self) -> Message:
        """A few words, for a title."""
        if self.kind == MISMATCH:
            return self.described
        return Message("title.failure-at", kind=self.kind or "error", stage=str(self.stage))

    @property
    def described(self) -> Message:
        """An error stays in the toolkit's own words, but for a full stop, as it is put into our sentences."""
        if self.kind == REFUSED:
            return Message("title.refused")
        code = _MISMATCH_CODES.get(str(self)) if self.kind == MISMATCH else None
        return Message(code) if code else verbatim(str(self).removesuffix("."))

    def __str__(self) -> str:
        if self.kind == MISMATCH:
            return self.message or "wrong values"
        if self.kind == REFUSED:
            return "does not convert"
        text = self.kind or "error"
        text += f" in {self.function}" if self.function else ""
        text += f" (rule {self.rule})" if self.rule else ""
        text += f" at {self.stage}" if self.stage else ""
        words = self.line or self.message
        return f"{text}: {words}" if words and words != "_" else text


def _differ_by_slips(one: Signature, other: Signature) -> bool:
    """A slip can make a word look like a name, which the message then leaves out. So the lines count too."""
    pairs = (one.message, other.message), (one.line, other.line)
    return any(mine and theirs and reads_like(mine, theirs) for mine, theirs in pairs)


def _same_words(one: str, other: str) -> bool:
    """A pasted message may be cut short, and its last word with it."""
    short, long = sorted((one, other), key=len)
    kept = short.removesuffix("_")
    return short == long or (len(kept.replace("_", " ").split()) >= 2 and long.startswith(kept))
