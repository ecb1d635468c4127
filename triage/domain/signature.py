"""What identifies a failure, whichever model or post it came from."""

from dataclasses import asdict, dataclass
from typing import Any

MISMATCH = "mismatch"
TIMEOUT = "timeout"
# A crash whose signal is not known.
CRASH = "crash"
# Wordings that many unrelated faults share.
_GENERIC_MESSAGES = ("dimensions must be equal", "index out of range", "not in list", "not in container")


@dataclass(frozen=True)
class Signature:
    """A part that is None is unknown, and differs from nothing."""

    stage: str | None = None
    # An exception's name, a signal's name, or one of the three above.
    kind: str | None = None
    function: str | None = None
    rule: str | None = None
    # Without names, numbers and paths.
    message: str | None = None
    # Operator types that the failure itself gives away.
    ops: tuple[str, ...] = ()

    def agrees_with(self, other: "Signature") -> bool:
        pairs = list(zip(self._parts, other._parts, strict=True))
        if not (self.is_crash and other.is_crash and CRASH in (self.kind, other.kind)):
            pairs.append((self.kind, other.kind))
        # An error message, with or without its exception, is still not a crash or a mismatch.
        if self._family and other._family and self._family != other._family:
            return False
        if any(mine and theirs and mine != theirs for mine, theirs in pairs):
            return False
        if self.message and other.message and not _same_words(self.message, other.message):
            return False
        return not (self.ops and other.ops) or bool(set(self.ops) & set(other.ops))

    @property
    def is_crash(self) -> bool:
        return bool(self.kind and (self.kind == CRASH or self.kind.startswith("SIG")))

    @property
    def is_generic(self) -> bool:
        """Says too little to call two failures the same bug."""
        if self.kind in (MISMATCH, TIMEOUT) or self.is_crash:
            return True
        message = (self.message or "").lower()
        telling = len(message.replace("_", " ").split()) >= 3 and not any(
            wording in message for wording in _GENERIC_MESSAGES
        )
        return not (telling or (self.rule and self.kind))

    @property
    def _parts(self) -> tuple[str | None, ...]:
        return self.stage, self.function, self.rule

    @property
    def _family(self) -> str | None:
        if self.is_crash or self.kind in (MISMATCH, TIMEOUT):
            return CRASH if self.is_crash else self.kind
        return "error" if self.kind or self.message or self.rule else None

    def __str__(self) -> str:
        if self.kind == MISMATCH:
            return self.message or "wrong values"
        text = self.kind or "error"
        text += f" in {self.function}" if self.function else ""
        text += f" (rule {self.rule})" if self.rule else ""
        text += f" at {self.stage}" if self.stage else ""
        return f"{text}: {self.message}" if self.message and self.message != "_" else text

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "ops": list(self.ops)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Signature":
        return cls(**{**data, "ops": tuple(data.get("ops", ()))})


def _same_words(one: str, other: str) -> bool:
    """A pasted message may be cut short, and its last word with it."""
    short, long = sorted((one, other), key=len)
    kept = short.removesuffix("_")
    return short == long or (len(kept.replace("_", " ").split()) >= 2 and long.startswith(kept))
