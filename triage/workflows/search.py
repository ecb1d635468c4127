"""Is it known? Takes words, an operator or a pasted error."""

import math
import re

from triage.domain.logs import failures_in
from triage.domain.operators import operators_spoken_of
from triage.domain.signature import Signature
from triage.errors import InputError
from triage.store.database import Database
from triage.store.search import matching
from triage.store.verdicts import Document

_MAX_TERMS = 24
_MAX_QUERY = 200_000
_WORD = re.compile(r"[a-z0-9_](?:[a-z0-9_.:]*[a-z0-9_])?|[\u3400-\u9fff]+")
_FILLER = frozenset("a an and the of on in to is are with for my it when not rknn 的 了 在 是".split())
# How much of the query a bug must have.
_SHARE_OF_WORDS, _SHARE_OF_AN_ERROR = 0.6, 0.5


def search(database: Database, text: str, limit: int) -> list[Document]:
    text = text[:_MAX_QUERY]
    queries = [(_terms_of_failure(failure.signature), _SHARE_OF_AN_ERROR) for failure in failures_in(text)[:3]]
    queries = queries or [(_terms_of_words(text), _SHARE_OF_WORDS)]
    if not queries[0][0]:
        raise InputError("There is nothing to search for. Give some words, an operator or an error message.")
    # "layernorm" should find LayerNormalization.
    queries += [({op.lower(): 1}, 1) for op in operators_spoken_of(text)[:1] if len(text.split()) <= 2]
    found: dict[int, Document] = {}
    with database.read() as connection:
        for terms, share in queries:
            for bug in matching(connection, terms, max(1, math.ceil(share * sum(terms.values()))), limit):
                found.setdefault(bug["id"], bug)
    return list(found.values())[:limit]


def _terms_of_failure(signature: Signature) -> dict[str, int]:
    """Names, numbers and paths differ from one model to the next, so only the signature is looked for."""
    message = signature.message if signature.words else None
    parts = [(signature.kind, 1), (signature.function, 2), (signature.rule, 4), ((message or "")[:40], 4)]
    return {text.lower(): weight for text, weight in [*parts, *((op, 1) for op in signature.ops[:3])] if text}


def _terms_of_words(text: str) -> dict[str, int]:
    terms = []
    for word in _WORD.findall(text.lower()):
        # Chinese has no spaces, so it is looked for two characters at a time.
        terms += [word] if word.isascii() else [word[start : start + 2] for start in range(max(1, len(word) - 1))]
    return dict.fromkeys(list(dict.fromkeys(term for term in terms if term not in _FILLER))[:_MAX_TERMS], 1)
