"""Is it known? Takes words, an operator or a pasted log."""

import math
import re
from enum import StrEnum
from itertools import islice

from sqlalchemy import Connection

from triage.domain.logs import clean_log, failures_in
from triage.domain.operators import onnx_name, operators_spoken_of
from triage.domain.signature import CRASH, MISMATCH, TIMEOUT, Signature
from triage.domain.views import BugView
from triage.errors import InputError
from triage.store.database import Database
from triage.store.derived import search as index
from triage.store.derived.search import Wanted
from triage.store.derived.verdicts import views
from triage.workflows.bugs.search_terms import IN_THE_FAULT, Word, terms_of_signature, words_in

# Of a longer log, its start and its end are read.
_HEAD, _TAIL = 20_000, 60_000
_CHATTER = re.compile(r"^[DIW] (?!.*(?:Error|Exception| E )).*\n", re.MULTILINE)
_MAX_FAILURES = 3
_CANDIDATES = 100
_MAX_OPERATORS = 8
# One part of a signature counts for more than all operators together.
_A_PART = _MAX_OPERATORS + 1
# With more words than this it is a post, most of whose words are beside the point.
_QUERY_WORDS = 12
_POST_CHARACTERS, _POST_WORDS = 4000, 30
# The most index rows to add up for one query. The commonest terms, which say the least, are left out to keep to it.
_ROW_BUDGET = 40_000
_MAX_COMPLETIONS = 4
_SYMPTOMS = (MISMATCH, CRASH, TIMEOUT)


class Match(StrEnum):
    """The surest first."""

    SAME_ERROR = "same-error"
    ALL_WORDS = "all-words"
    SIMILAR_ERROR = "similar-error"
    SOME_WORDS = "some-words"


def search(database: Database, text: str, limit: int) -> list[tuple[BugView, Match]]:
    """The best first."""
    with database.read() as connection:
        best = matches(connection, text, limit)
        found = views(connection, list(best))
    return [(found[bug_id], match) for bug_id, match in best.items() if bug_id in found]


def matches(connection: Connection, text: str, limit: int) -> dict[int, Match]:
    """By the bug's number, the best first."""
    text = _what_tells(text)
    words = list(dict.fromkeys(words_in(text[:_POST_CHARACTERS])))
    failures = [failure.signature for failure in failures_in(text)[:_MAX_FAILURES]]
    if not (words or failures):
        raise InputError("input.nothing-to-search")
    operators = [(onnx_name(op) or op).lower() for op in operators_spoken_of(text[:_POST_CHARACTERS])][:_MAX_OPERATORS]
    hits = [hit for failure in failures for hit in _by_failure(connection, failure, operators)]
    if len(words) <= _QUERY_WORDS:
        by_words = _by_words(connection, words, limit)
        # To have all the words of an error is not to have that error.
        hits += [(bug_id, Match.SOME_WORDS if failures else match) for bug_id, match in by_words]
    elif not any(match is Match.SAME_ERROR for _, match in hits):
        hits += _by_post(connection, words, operators, is_log=bool(failures), limit=limit)
    best: dict[int, Match] = {}
    for bug_id, match in sorted(hits, key=lambda hit: list(Match).index(hit[1])):
        best.setdefault(bug_id, match)
    return dict(islice(best.items(), limit))


def _what_tells(text: str) -> str:
    if len(text) > _HEAD:
        text = _CHATTER.sub("", text)
    return clean_log(text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}")


def _by_failure(connection: Connection, failure: Signature, spoken_of: list[str]) -> list[tuple[int, Match]]:
    """Names, numbers and paths differ from one model to the next, so only the signature is looked for."""
    operators = [(onnx_name(op) or op).lower() for op in failure.ops[:4]] or spoken_of
    # An exception's name alone makes no two errors alike, but of a crash there is no more to go by.
    wanted = [
        Wanted(term, _A_PART if weight > 1 or failure.is_crash else 0, 2 * weight)
        for term, weight in terms_of_signature(failure).items()
    ]
    wanted += [Wanted(operator, 1, 3, IN_THE_FAULT) for operator in dict.fromkeys(operators)]
    candidates = index.matching(connection, wanted, _A_PART, _CANDIDATES)
    known = index.signatures(connection, [hit.bug_id for hit in candidates])
    hits = []
    for bug_id, covered in candidates:
        same = any(_is_same(failure, each, bool(covered % _A_PART)) for each in known.get(bug_id, ()))
        hits.append((bug_id, Match.SAME_ERROR if same else Match.SIMILAR_ERROR))
    return hits


def _is_same(pasted: Signature, known: Signature, shares_an_operator: bool) -> bool:
    """A stock message also takes the operator. A bare crash is never sure to be the same."""
    if not pasted.bears_out(known):
        return False
    return not (pasted.is_generic or known.is_generic) or (shares_an_operator and bool(pasted.words and known.words))


def _by_words(connection: Connection, words: list[Word], limit: int) -> list[tuple[int, Match]]:
    spellings = [spelling for word in words for spelling in word.spellings]
    counts = index.count_bugs(connection, [*(word.term for word in words), *spellings])
    unknown = [word.term for word in words if word.term not in counts and _may_be_a_prefix(word.term)]
    completions = index.completions(connection, unknown[:_MAX_COMPLETIONS])
    counts.update(completions.values())
    needs = {}
    for word in words:
        term = completions[word.term][0] if word.term in completions else word.term
        needs[term] = _need(term, known=term in counts)
    wanted, left_out = _within_budget({**dict.fromkeys(spellings, 0), **needs}, counts)
    total = sum(need for term, need in needs.items() if term not in left_out)
    hits = index.matching(connection, wanted, math.ceil(total / 2), limit)
    whole = [hit for hit in hits if hit.covered == total]
    if not whole:
        return [(hit.bug_id, Match.SOME_WORDS) for hit in hits]
    return [(hit.bug_id, Match.SOME_WORDS if left_out & needs.keys() else Match.ALL_WORDS) for hit in whole]


def _need(term: str, known: bool) -> int:
    """How much of a query one of its terms is."""
    if onnx_name(term) or term.startswith("aten::"):
        return 12
    # A pair of Chinese characters that no bug has most likely straddles two words.
    return 4 if term.isascii() else 3 if known else 1


def _by_post(
    connection: Connection, words: list[Word], operators: list[str], is_log: bool, limit: int
) -> list[tuple[int, Match]]:
    """Bugs about an operator that it names, or else bugs that have most of its first words."""
    terms = list(dict.fromkeys(word.term for word in words))[:_POST_WORDS]
    if operators:
        symptoms = [word.term for word in words if word.term in _SYMPTOMS]
        least = len(_SYMPTOMS) + 1
        needs = {**dict.fromkeys(terms, 0), **dict.fromkeys(symptoms, 1), **dict.fromkeys(operators, least)}
    elif is_log:
        # All logs have the same words.
        return []
    else:
        needs, least = dict.fromkeys(terms, 1), len(terms) // 2
    wanted, left_out = _within_budget(needs, index.count_bugs(connection, list(needs)))
    if operators:
        # Most networks have a Conv somewhere, so it counts only where it is the fault.
        wanted = [each._replace(least_weight=IN_THE_FAULT) if each.need else each for each in wanted]
    else:
        least = max(1, least - len(left_out) // 2)
    return [(hit.bug_id, Match.SOME_WORDS) for hit in index.matching(connection, wanted, least, limit)]


def _within_budget(needs: dict[str, int], counts: dict[str, int]) -> tuple[list[Wanted], set[str]]:
    """The terms to look for, the rarer ones worth more, and those that are too common to."""
    known = sorted((term for term in needs if term in counts), key=lambda term: (not needs[term], counts[term]))
    commonest = max(counts.values(), default=1)
    wanted: list[Wanted] = []
    rows = 0
    for term in known:
        rows += counts[term]
        if wanted and rows > _ROW_BUDGET:
            break
        wanted.append(Wanted(term, needs[term], round(4 * math.log2(1 + commonest / counts[term]))))
    return wanted, set(known[len(wanted) :])


def _may_be_a_prefix(term: str) -> bool:
    return len(term) >= 3 if term.isascii() else len(term) == 1
