"""Finding bugs by the words in their stored verdicts."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection, case, func, literal, select

from triage.store.tables import DIGEST, filings, metadata, posts, verdicts
from triage.store.verdicts import Document, verdict_key

# Compared byte by byte on both databases, so that a range finds the terms with a prefix.
_TERM = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

search_terms = sa.Table(
    "search_terms",
    metadata,
    sa.Column("term", _TERM, primary_key=True),
    verdict_key(),
    sa.Column("weight", sa.Integer, nullable=False),
    sa.Index(None, "bug_id"),
    sqlite_with_rowid=False,
)

search_entries = sa.Table(
    "search_entries",
    metadata,
    verdict_key(),
    # Of what its terms were made from, to tell when they must be made again.
    sa.Column("digest", DIGEST, nullable=False),
    # Every failure that was measured or reported.
    sa.Column("signatures", sa.JSON, nullable=False),
)

# The start of a post says what it is about. The rest is mostly code and log.
_WORDS_OF_A_POST = 2000
_KEY_WORD_WEIGHT = 3


def texts_of_reports(connection: Connection, bug_ids: Sequence[int]) -> dict[int, str]:
    start = func.substr(posts.c.text, 1, _WORDS_OF_A_POST)
    query = select(filings.c.bug_id, start).join(posts, posts.c.report_id == filings.c.report_id)
    found = dict.fromkeys(bug_ids, "")
    for bug_id, text in connection.execute(
        query.where(filings.c.bug_id.in_(bug_ids), posts.c.place == 0).order_by(filings.c.id)
    ):
        found[bug_id] += text + "\n"
    return found


def matching(connection: Connection, terms: Mapping[str, int], least: int, limit: int) -> list[Document]:
    """Bugs that have terms of at least that much weight in all, the best first."""
    present, rank = literal(0) + 0, literal(0) + 0
    for term, weight in terms.items():
        is_key = verdicts.c.key_words.contains(term, autoescape=True)
        is_said = verdicts.c.other_words.contains(term, autoescape=True)
        present += case((is_key | is_said, weight), else_=0)
        rank += case((is_key, _KEY_WORD_WEIGHT * weight), (is_said, weight), else_=0)
    query = select(verdicts.c.document).where(present >= least).order_by(rank.desc(), verdicts.c.bug_id)
    return list(connection.scalars(query.limit(limit)))
