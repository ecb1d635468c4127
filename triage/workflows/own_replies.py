"""Keeps our own replies out of a thread that is read again, where they would pass for claims and code."""

import re
from collections import Counter
from dataclasses import replace

from sqlalchemy import Connection

from triage.domain.report import Report
from triage.store.drafts import Document, replies_given_in

_MARKUP = re.compile(r"\[/?[a-z*]+(?:=[^\]]*)?\]|https?://\S+|^```\w*", re.MULTILINE)
_WORDS = re.compile(r"[a-z0-9]+|[^\W_]")
# A forum rewrites links and markup, and whoever pastes a reply may add a greeting.
_SHARE_IN_COMMON = 0.8


def without_own_replies(connection: Connection, report: Report) -> tuple[Report, list[Document]]:
    """Also gives the drafts that were found in it."""
    kept, found = list(report.posts), []
    for draft in replies_given_in(connection, report.key):
        words = _words(draft["text"])
        shares = {
            place: _share(words, _words(post.text))
            for place, post in enumerate(kept)
            # The customer may well repeat a reply, and then add what matters.
            if place and (post.author is None or post.author != kept[0].author)
        }
        if shares and shares[best := max(shares, key=shares.__getitem__)] >= _SHARE_IN_COMMON:
            del kept[best]
            found.append(draft)
    return replace(report, posts=tuple(kept)), found


def _words(text: str) -> Counter[str]:
    return Counter(_WORDS.findall(_MARKUP.sub(" ", text).lower()))


def _share(one: Counter[str], other: Counter[str]) -> float:
    return (one & other).total() / max(one.total(), other.total(), 1)
