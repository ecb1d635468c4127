"""What the file of a known problem holds. docs/known-problems.md describes each field."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

import re2
from msgspec import Meta, Struct
from packaging.specifiers import SpecifierSet

from triage.domain.products import version_key
from triage.domain.report import ReportKind
from triage.known.phrases import with_phrases

ProductName = Literal["rknn-toolkit", "rknn-toolkit2"]
FactName = Literal["version", "runtime", "driver", "chip"]
Trouble = Literal["conversion", "board", "results", "speed"]
Filled = Annotated[str, Meta(min_length=1)]
Link = Annotated[str, Meta(pattern=r"^https?://[^\s\[\]<>`]+$")]

_PATTERN_OPTIONS = re2.Options()
_PATTERN_OPTIONS.case_sensitive = False
_PATTERN_OPTIONS.log_errors = False


class Found(NamedTuple):
    # In bytes.
    start: int
    text: str
    groups: Mapping[str, str]


class Pattern:
    """A regular expression that ignores case. RE2 runs it in linear time, whatever the pattern and the post."""

    def __init__(self, written: str) -> None:
        source = with_phrases(written)
        try:
            self._compiled = re2.compile(f"(?m){source}", _PATTERN_OPTIONS)
        except re2.error as error:
            raise ValueError(error.args[0].decode(errors="replace")) from None
        self.group_names: Mapping[str, int] = self._compiled.groupindex
        self.source = source

    def search(self, text: bytes) -> Found | None:
        """The text is UTF-8, so that a post is encoded once and not for each pattern."""
        if not (match := self._compiled.search(text)):
            return None
        groups = {name: (match[index] or b"").decode(errors="replace") for name, index in self.group_names.items()}
        return Found(match.start(), match[0].decode(errors="replace"), groups)


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is an error, since a condition that is ignored would make false answers."""


class Facts(_Table, frozen=True):
    """What a report says. What it does not say is None, never a guess."""

    product: ProductName | None = None
    version: str | None = None
    # Of librknnrt on the board.
    runtime: str | None = None
    # Of the NPU's kernel driver.
    driver: str | None = None
    chip: str | None = None
    # The one operator that the poster blames.
    operator: str | None = None
    # What is going wrong, where the report leaves no doubt.
    trouble: Trouble | None = None


class Example(Facts, frozen=True, kw_only=True):
    text: Filled


class Text(_Table, frozen=True):
    en: Filled
    zh: Filled


class Steps(_Table, frozen=True):
    en: tuple[Filled, ...]
    zh: tuple[Filled, ...]


class Sign(_Table, frozen=True):
    """One way to recognise a problem. Every condition that is given must hold."""

    # Searched for in the whole post.
    line: Pattern | None = None
    context: tuple[Pattern, ...] = ()
    unless: Pattern | None = None
    # All in one sentence of the poster's own, in a post whose log shows no other failure.
    words: tuple[Pattern, ...] = ()
    # That sentence asks how or whether, and the poster complains of nothing.
    question: bool = False
    # That sentence is the title.
    in_title: bool = False
    # The words count even beside a failing line.
    despite_failure: bool = False

    product: ProductName | None = None
    version: SpecifierSet | None = None
    runtime: SpecifierSet | None = None
    driver: SpecifierSet | None = None
    chips: tuple[str, ...] = ()
    runtime_older_than_toolkit: bool = False
    names_operator: bool = False
    trouble: Trouble | None = None

    @property
    def needed_facts(self) -> set[str]:
        ranges = {"version": self.version, "runtime": self.runtime, "driver": self.driver}
        conditions = {**ranges, "product": self.product, "chip": self.chips, "operator": self.names_operator}
        needed = {name for name, condition in conditions.items() if condition}
        return needed | ({"version", "runtime"} if self.runtime_older_than_toolkit else set())

    @property
    def names(self) -> set[str]:
        """What the problem's texts may use in braces when this sign matches."""
        patterns = filter(None, (self.line, *self.context, *self.words))
        return self.needed_facts.union(*(pattern.group_names for pattern in patterns))

    def fits(self, facts: Facts) -> bool:
        if any(getattr(facts, name) is None for name in self.needed_facts):
            return False
        # Releases that differ only in the last number run each other's models.
        is_behind = version_key(facts.runtime).release[:2] < version_key(facts.version).release[:2]
        return (
            self.product in (None, facts.product)
            and self.trouble in (None, facts.trouble)
            and (not self.chips or facts.chip in self.chips)
            and (is_behind or not self.runtime_older_than_toolkit)
            and _within(facts.version, self.version)
            and _within(facts.runtime, self.runtime)
            and _within(facts.driver, self.driver)
        )


class Recipe(_Table, frozen=True):
    """Python for rknn-toolkit2, with the helpers of guest/known_recipe.py. Either half may be missing."""

    # A question has none.
    cause: Filled | None = None
    # A remedy that needs a board or another toolkit has none.
    cure: Filled | None = None
    # The releases on which it was run and held before it was shipped.
    holds_on: tuple[str, ...] = ()
    # It only imitates the poster's environment, so no reply says that the answer was checked.
    imitation: bool = False


class KnownProblem(_Table, frozen=True):
    # The name of its file.
    id: str
    # An entry of the kind `bug` is advice to go on with, and explains nothing away.
    kind: ReportKind
    title: Text
    cause: Text
    remedy: Steps
    signs: Annotated[tuple[Sign, ...], Meta(min_length=1)]
    examples: Annotated[tuple[Filled | Example, ...], Meta(min_length=1)]
    near_misses: tuple[Filled | Example, ...] = ()
    sources: tuple[Link, ...] = ()
    # The first checks for a vague complaint. Any other entry goes before it, and it never ends the matter.
    first_aid: bool = False
    # The report whose reply it was made from.
    from_report: int | None = None
    product: ProductName | None = None
    releases: SpecifierSet | None = None
    ask: Text | None = None
    # What `ask` is after, so that a report which gives it is not asked.
    ask_unless: Literal["model", "shape"] | None = None
    # Asked for only where the report does not give them.
    ask_facts: tuple[FactName, ...] = ()
    recipe: Recipe | None = None

    def applies_to(self, product: str | None, version: str | None) -> bool:
        """What is not known rules nothing out."""
        return (product is None or self.product in (None, product)) and _within(version, self.releases)

    def is_for(self, trouble: Trouble | None) -> bool:
        """An entry that names its trouble is not given for another, whatever words the post has."""
        named = {sign.trouble for sign in self.signs if sign.trouble}
        return not (named and trouble) or trouble in named


def _within(version: str | None, releases: SpecifierSet | None) -> bool:
    return version is None or releases is None or releases.contains(version_key(version), prereleases=True)
