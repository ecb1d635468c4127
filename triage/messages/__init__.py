"""Everything that the product says, as a code with arguments. It becomes English or Chinese only where it is shown.

The code "bug.unknown" is the entry `unknown` of `bug.toml`, in the folder `customer` or `operator`.
"""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

Language = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = ("en", "zh")
CUSTOMER_FOLDER = Path(__file__).with_name("customer")
OPERATOR_FOLDER = Path(__file__).with_name("operator")

# A sequence is written as a list, with the language's commas.
Argument: TypeAlias = "str | int | float | Message | Sequence[Argument]"
CustomerArgument: TypeAlias = "str | int | float | CustomerMessage | Sequence[CustomerArgument]"
Escape: TypeAlias = Callable[[str], str]

_COMMAS = {"en": ", ", "zh": "、"}
_CUSTOMER_TOPICS = frozenset(path.stem for path in CUSTOMER_FOLDER.glob("*.toml"))


class Message:
    """For staff and operators. It may name commands and flags, and quote our own logs."""

    def __init__(self, code: str, /, **arguments: Argument) -> None:
        self.code = code
        self.arguments = {name: _frozen(value) for name, value in arguments.items()}

    def text(self, language: Language = "en", escape: Escape = str, as_code: Escape | None = None) -> str:
        """`escape` is applied to each text among the arguments, since those come from posts and logs.

        The topic `trusted` is spared that, and the topic `code` gets `as_code` in its place.
        """
        topic, _, name = self.code.partition(".")
        escape = {"trusted": str, "code": as_code or escape}.get(topic, escape)

        def written(value: Argument) -> object:
            if isinstance(value, Message):
                return value.text(language, escape, as_code)
            if isinstance(value, tuple):
                return _COMMAS[language].join(str(written(each)) for each in value)
            return escape(str(value)) if isinstance(value, str) else value

        return entries_of(topic)[name][language].format_map({k: written(v) for k, v in self.arguments.items()})

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "arguments": {name: _to_json(value) for name, value in self.arguments.items()}}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Message":
        """Of our own `to_json`. It is not checked again, since a page reads thousands."""
        code, arguments = data["code"], {name: _from_json(value) for name, value in data["arguments"].items()}
        message = object.__new__(CustomerMessage if _is_for_customers(code, tuple(arguments.values())) else Message)
        message.code, message.arguments = code, arguments
        return message

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.code!r}, **{self.arguments!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and (self.code, self.arguments) == (other.code, other.arguments)

    def __hash__(self) -> int:
        return hash((self.code, frozenset(self.arguments.items())))


class CustomerMessage(Message):
    """The only kind that a reply takes. Its words, and those of every message within it, are from `customer`."""

    def __init__(self, code: str, /, **arguments: CustomerArgument) -> None:
        super().__init__(code, **arguments)
        if not _is_for_customers(code, tuple(self.arguments.values())):
            raise TypeError(f"{self!r} is, or holds, a message for operators")


def message_of(code: str, /, **arguments: Any) -> Message:
    """A CustomerMessage wherever that is allowed."""
    kind = CustomerMessage if _is_for_customers(code, tuple(arguments.values())) else Message
    return kind(code, **arguments)


def verbatim(text: str) -> Message:
    """Words that are not ours, such as a thread's title or another program's error. They read alike in any language."""
    return Message("common.verbatim", text=text)


@cache
def entries_of(topic: str) -> dict[str, dict[Language, str]]:
    folder = CUSTOMER_FOLDER if topic in _CUSTOMER_TOPICS else OPERATOR_FOLDER
    return tomllib.loads((folder / f"{topic}.toml").read_text("utf-8"))


def _is_for_customers(code: str, arguments: Argument) -> bool:
    return code.partition(".")[0] in _CUSTOMER_TOPICS and not _holds_operators_words(arguments)


def _holds_operators_words(value: Argument) -> bool:
    if isinstance(value, (tuple, list)):
        return any(map(_holds_operators_words, value))
    return isinstance(value, Message) and not isinstance(value, CustomerMessage)


def _frozen(value: Argument) -> Argument:
    if isinstance(value, str):
        # Half a surrogate pair, as in a badly named file, cannot be stored.
        return value.encode(errors="replace").decode()
    if isinstance(value, int | float | Message):
        return value
    return tuple(map(_frozen, value))


def _to_json(value: Argument) -> object:
    if isinstance(value, tuple):
        return list(map(_to_json, value))
    return value.to_json() if isinstance(value, Message) else value


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_from_json, value))
    return Message.from_json(value) if isinstance(value, dict) else value
