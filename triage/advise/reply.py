"""Drafts an answer to one report from its bug's document. It says only what the document holds."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from triage.advise.markup import Markup, joined, literal, section
from triage.advise.wording import Language, ask_text, phrase, rewrite_text
from triage.domain.bug import Bug
from triage.domain.signature import MISMATCH, Signature

Document = dict[str, Any]

_TELLING = ("pass", "error", "crash", "timeout", "mismatch", "flaky")
_WITH_A_SENTENCE = ("not-a-bug", "needs-info", "needs-runner", "not-reproduced", "flaky")
_GUESSED_SHAPE = re.compile(r"input shape (\[[\d, ]+\]), a guess")
_STORY = ("toolkit", "runner", "version", "driver", "outcome", "change", "shows_bug", "conversion_only")
_WRONG_VALUES = str(Signature(kind=MISMATCH))
_MAX_OPS = 3
_MAX_REGRESSIONS = 8


@dataclass(frozen=True)
class Addressee:
    # As the bug's document has it.
    report: Document
    # The originals that came from this report.
    reproducer_ids: Collection[str]
    # The bug's other threads on the same site, which this poster can read too.
    other_threads: Sequence[str]
    # Someone whose own report is not stored. Of `report`, only the product then counts.
    is_newcomer: bool = False
    # Whether another report of the bug is a person's, and not an imported folder or a probe.
    has_company: bool = True
    # Their model fails here, but never with the error that they quote.
    quotes_another_error: bool = False


def quotes_another_error(bug: Bug, report_id: int, reproducer_ids: Collection[str]) -> bool:
    told = (each for source in bug.sources if source.report_id == report_id for each in source.reported.signatures)
    quoted = [each for each in told if each.words or each.rule]
    cells = (cell for each in bug.originals if each.reproducer_id in reproducer_ids for cell in each.history.cells)
    seen = [signature for cell in cells for signature in cell.signatures]
    return bool(quoted and seen) and not any(ours.agrees_with(theirs) for ours in seen for theirs in quoted)


def fixes_in(bug: Document) -> list[Document]:
    """The cells in which an original was fixed, and stayed so."""
    tracks = (cells for each in bug["reproducers"] if each["role"] == "original" for cells in _tracks(each))
    return [last for cells in tracks if (last := _standing_change(cells)) and last["change"] == "fixed"]


def reply_text(
    bug: Document, to: Addressee, regressions: Mapping[str, Sequence[Document]], lang: Language, markup: Markup
) -> str:
    """`regressions` holds, for each fixing version, the bugs that have regressed in it."""
    return _Draft(bug, to, regressions, lang, markup).text()


class _Draft:
    def __init__(
        self,
        bug: Document,
        to: Addressee,
        regressions: Mapping[str, Sequence[Document]],
        lang: Language,
        markup: Markup,
    ) -> None:
        self._bug, self._to, self._regressions = bug, to, regressions
        self._lang: Language = lang
        self._markup: Markup = markup
        self._product = to.report["toolkit"] or to.report["assumed_toolkit"]
        originals = [each for each in bug["reproducers"] if each["role"] == "original"]
        own = [each for each in originals if each["id"] in to.reproducer_ids]
        # Another customer's model is spoken of only for lack of one of this poster's, and is never named.
        self._originals = own or originals[:1]
        self._ids = {each["id"] for each in self._originals}
        self._own_version = None if to.is_newcomer else _version_meant(bug, to.report)
        cells = (cell for each in self._originals for cells in _tracks(each) for cell in cells)
        theirs = {c["outcome"] for c in cells if (c["toolkit"], c["version"]) == (self._product, self._own_version)}
        # What we see on other releases then neither confirms their report nor helps them.
        self._passes_for_them = theirs == {"pass"} and bug["status"] not in _WITH_A_SENTENCE
        # Wrong values are no sign of an error or a crash, nor the other way round.
        told = {each == _WRONG_VALUES for each in to.report["failures"]}
        seen = {outcome == "mismatch" for outcome in theirs - {"pass", "flaky"}}
        self._fails_otherwise = (bool(told and seen) and not told & seen) or to.quotes_another_error
        self._is_unseen = self._passes_for_them or bug["status"] == "not-reproduced"

    def text(self) -> str:
        sections = {
            "measured": [*self._results(), *self._remarks()],
            "versions": list(dict.fromkeys([*self._versions(), *self._contradictions()])),
            "cause": list(dict.fromkeys(self._causes(self._ids))),
            "workarounds": list(dict.fromkeys(self._workarounds())),
            "reported": list(dict.fromkeys(self._hearsay())),
            "send": self._asks(),
        }
        if self._passes_for_them:
            sections |= {"cause": list(dict.fromkeys(self._causes(()))), "workarounds": []}
        if self._bug["status"] == "not-a-bug":
            sections = {key: sections[key] for key in ("cause", "workarounds")}
        blocks = [section(self._say(key), items, self._markup) for key, items in sections.items()]
        return joined([self._opening(), *blocks])

    def _say(self, key: str, ours: Mapping[str, str] | None = None, **values: object) -> str:
        """`ours` holds parts that are written in the markup already. Every other value is made plain text."""
        plain = {name: literal(str(value), self._markup) for name, value in values.items()}
        return phrase(key, self._lang).format(**plain, **(ours or {}))

    def _opening(self) -> str:
        bug, report = self._bug, self._to.report
        space = "" if self._lang == "zh" else " "
        if self._to.is_newcomer:
            verdict = [self._say("not-a-bug")] if bug["status"] == "not-a-bug" else []
            return space.join([self._say("thanks"), self._say("newcomer", bug=bug["id"]), *verdict])
        place = " ".join(filter(None, [self._product, report["version"], report["chip"]]))
        place += self._say("on a board") if report["needs_board"] else ""
        status = bug["status"] if bug["status"] in _WITH_A_SENTENCE else "reproduced"
        status = "on other versions" if self._passes_for_them else status
        status = "fails otherwise" if status == "reproduced" and self._fails_otherwise else status
        sentences = [self._say("thanks"), self._say(status, place=place, version=report["version"])]
        if len({each["id"] for each in bug["reports"]}) > 1 and status not in ("not-a-bug", "on other versions"):
            sentences.append(self._say("known" if self._to.has_company else "known to us", bug=bug["id"]))
            sentences += [" ".join([self._say("also at"), *self._to.other_threads])] if self._to.other_threads else []
        return space.join(sentences)

    def _model(self, original: Document) -> str:
        several = len({each["label"] for each in self._originals}) > 1
        key = "named model" if several and original["label"] else "own model"
        key = "stand-in" if original["stand_in"] else key
        key = key if original["id"] in self._to.reproducer_ids else "other model"
        return self._say(key, label=original["label"], route=original["route"])

    def _places(self, original: Document) -> list[tuple[list[Document], str]]:
        """Each history with where it was seen. Chips that have the same one are named together."""
        alike: dict[str, list[list[Document]]] = {}
        for cells in sorted(_tracks(original), key=lambda cells: cells[0]["toolkit"] != self._product):
            story = [[cell.get(key) for key in _STORY] + [cell["outcome"] == "flaky" and cell] for cell in cells]
            alike.setdefault(repr(story), []).append(cells)
        return [
            (first, self._say(first[0]["runner"], chip=self._say(",").join(t[0]["chip"] for t in [first, *others])))
            for first, *others in alike.values()
        ]

    def _version(self, cell: Document) -> str:
        if cell.get("conversion_only"):
            return self._say("conversion only", version=cell["version"])
        if cell["driver"]:
            return self._say("with driver", version=cell["version"], driver=cell["driver"])
        return literal(cell["version"], self._markup)

    def _results(self) -> Iterator[str]:
        for original in self._originals:
            for cells, where in self._places(original):
                parts = []
                for outcome, group in groupby(cells, key=lambda cell: cell["outcome"]):
                    alike = list(group)
                    counts = {name: sum(cell[name] for cell in alike) for name in ("failures", "runs")}
                    versions = {"versions": self._say(",").join(map(self._version, alike))}
                    parts.append(self._say("some runs" if outcome == "flaky" else outcome, versions, **counts))
                ours = {"model": self._model(original), "where": where}
                line = self._say(
                    "results", {**ours, "results": self._say(";").join(parts)}, toolkit=cells[0]["toolkit"]
                )
                if cells[0]["toolkit"] != self._product:
                    line += "" if self._to.is_newcomer else self._say("other product")
                elif any(cell["failures"] and not cell["shows_bug"] for cell in cells):
                    theirs = {cell["outcome"] for cell in cells if cell["version"] == self._own_version}
                    line += self._say("other release" if theirs == {"pass"} else "other failure")
                yield line

    def _remarks(self) -> Iterator[str]:
        for small in self._bug["reproducers"]:
            ops = list(dict.fromkeys(small["ops"]))
            is_of_ours = small["minimized"] and (small["original"] or small["id"]) in self._ids
            failed = any(cell["failures"] and cell["toolkit"] == self._product for cell in small["history"])
            if is_of_ours and failed and 0 < len(ops) <= _MAX_OPS and not self._is_unseen:
                yield self._say("smallest", ops=" + ".join(ops))
                break
        own = (each for each in self._originals if each["id"] in self._to.reproducer_ids and _tracks(each))
        guesses = (_GUESSED_SHAPE.fullmatch(text) for each in own for text in each["assumptions"])
        if shapes := dict.fromkeys(guess[1] for guess in guesses if guess):
            yield self._say("guessed shape", shapes=self._say(",").join(shapes))
        runners = {cells[0]["runner"] for original in self._originals for cells in _tracks(original)}
        if runners == {"simulator"}:
            yield self._say("simulator only")

    def _versions(self) -> Iterator[str]:
        for original in self._originals:
            is_ours = original["stand_in"] or original["id"] not in self._to.reproducer_ids
            model = self._say("model above") if is_ours and len(self._originals) == 1 else self._model(original)
            for cells, where in self._places(original):
                if cells[0]["toolkit"] != self._product or not cells[0]["shows_bug"]:
                    continue
                last, ours = _standing_change(cells), {"model": model, "where": where}
                if last is None:
                    if cells[-1]["outcome"] not in ("pass", "flaky"):
                        yield self._say("unfixed", ours)
                    continue
                ours |= {"version": self._version(last), "before": self._version(last["since"])}
                untested = self._say(",").join(last["since"]["untested_between"])
                key = "fixed by" if last["change"] == "fixed" and untested else last["change"]
                yield self._say(key, ours, toolkit=last["toolkit"], untested=untested)
                if last["change"] == "fixed" and (broken := self._regressions.get(last["version"])):
                    names = list(dict.fromkeys(map(self._regression, broken)))
                    what = self._say(";").join(names[:_MAX_REGRESSIONS] + ["…"] * (len(names) > _MAX_REGRESSIONS))
                    yield self._say("regressions", {"what": what}, version=last["version"])

    def _regression(self, other: Document) -> str:
        """By its operators, as its title may be another customer's words."""
        ops = [list(dict.fromkeys(each["ops"])) for each in other["reproducers"] if each["minimized"]]
        if ops and 0 < len(ops[0]) <= _MAX_OPS:
            return literal(" + ".join(ops[0]), self._markup)
        return self._say("numbered bug", bug=other["id"])

    def _causes(self, reproducer_ids: Collection[str]) -> Iterator[str]:
        for each in self._bug["explanations"]:
            is_theirs = each["report"] == self._to.report["id"] and not self._to.is_newcomer
            if each["reproducer"] in reproducer_ids or is_theirs:
                line = self._say(f"{each['source']} cause", {"text": each["text"][self._lang]})
                yield line + (self._say("settings") if each["points_to"] == "settings" else "")

    def _workarounds(self) -> Iterator[str]:
        own = {each["id"] for each in self._originals if each["id"] in self._to.reproducer_ids and not each["stand_in"]}
        verified = [each for each in self._bug["workarounds"] if each["verified"] and each["reproducer"] in self._ids]
        for each in (each for each in verified if each["toolkit"] == self._product):
            summary = rewrite_text(each["summary"], self._lang) if each["kind"] == "rewrite" else each["summary"]
            what = self._say(each["kind"], summary=summary)
            versions = self._say(",").join(each["passes_on"])
            line = what if each["kind"] == "release" else self._say("verified", {"what": what}, versions=versions)
            if each["kind"] != "release" and self._own_version not in (None, *each["passes_on"]):
                line += self._say("not on yours", version=self._own_version)
            yield line + ("" if each["reproducer"] in own else self._say("on another model"))

    def _contradictions(self) -> Iterator[str]:
        for claim in self._bug["claims"]:
            if claim["kind"] in ("fixed", "promised") and claim["check"] == "contradicted":
                yield self._say("contradicted", version=claim["version"])

    def _hearsay(self) -> Iterator[str]:
        is_own_thread = len(self._bug["reports"]) == 1 and not self._to.is_newcomer
        fixes = (claim for claim in self._bug["claims"] if claim["kind"] in ("fixed", "promised"))
        said_fixed = {claim["version"] for claim in fixes} - {None}
        for claim in self._bug["claims"]:
            if claim["kind"] in ("fixed", "promised") and claim["version"] and claim["check"] == "unverified":
                driver = self._say("needs driver") if claim["needs_driver"] else ""
                yield self._say(f"said {claim['kind']}", version=claim["version"]) + driver
            elif claim["kind"] == "fails" and claim["check"] == "unverified" and claim["version"] in said_fixed:
                route = self._say("by route", route=claim["route"]) if claim["route"] else ""
                yield self._say("said still failing", {"route": route}, version=claim["version"])
            # Words from one customer's thread are not carried into another's, nor the opening post read back to them.
            elif claim["kind"] == "workaround" and is_own_thread and claim["post"]:
                yield self._say("said workaround", quote=claim["quote"])

    def _asks(self) -> list[str]:
        if self._to.is_newcomer:
            return [self._say("exact model")]
        asks = [literal(ask_text(ask, self._lang).replace("`", ""), self._markup) for ask in self._bug["missing"]]
        return asks or ([self._say("exact model")] if self._is_unseen or self._fails_otherwise else [])


def _version_meant(bug: Document, report: Document) -> str | None:
    """A post that names several may have been misread. One that it says fails, and that does, is then the one."""
    # Claims do not say which report they are from.
    claims = bug["claims"] if len(bug["reports"]) == 1 else []
    failing = [each for each in claims if each["kind"] == "fails" and each["post"] == 0 and each["version"]]
    checks = {each["version"]: each["check"] for each in failing}
    borne_out = [version for version, check in checks.items() if check == "confirmed"]
    version: str | None = report["version"]
    return borne_out[0] if borne_out and checks.get(version) == "contradicted" else version


def _tracks(original: Document) -> list[list[Document]]:
    telling = (cell for cell in original["history"] if cell["outcome"] in _TELLING)
    return [list(cells) for _, cells in groupby(telling, key=lambda c: (c["toolkit"], c["runner"], c["chip"]))]


def _standing_change(cells: list[Document]) -> Document | None:
    """The last fix or regression, if the newest cell still bears it out."""
    last = next((cell for cell in reversed(cells) if cell["change"] in ("fixed", "regressed")), None)
    return last if last and (last["change"] == "fixed") == (cells[-1]["outcome"] == "pass") else None
