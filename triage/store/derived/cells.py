"""What is derived along with each verdict so that bugs can be compared and filtered: cells and facets."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from triage.domain.signature import Signature
from triage.store.columns import StoredJSON
from triage.store.derived.verdicts import verdict_key
from triage.store.tables import DIGEST, metadata

# In characters. An entry of a PostgreSQL index may have 2,700 bytes.
MAX_SIGNATURE = 400

# One row for each bug, original reproducer and current environment.
cells = sa.Table(
    "cells",
    metadata,
    verdict_key(),
    sa.Column("reproducer_id", DIGEST, primary_key=True),
    sa.Column("product", sa.Text, primary_key=True),
    sa.Column("runner", sa.Text, primary_key=True),
    sa.Column("chip", sa.Text, primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    # Empty for none.
    sa.Column("driver", sa.Text, primary_key=True),
    sa.Column("outcome", sa.Text, nullable=False),
    # The confirmed change that first shows here.
    sa.Column("change", sa.Text),
    # Whether it has had the runs to stand on one side of a change.
    sa.Column("confirmed", sa.Boolean, nullable=False),
    # False for a stand-in that has not failed as was reported: its failures are not this bug's.
    sa.Column("shows_bug", sa.Boolean, nullable=False),
    sa.Column("runs", sa.Integer, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    # The most frequent in words, and all of them.
    sa.Column("signature", sa.Text),
    sa.Column("signatures", StoredJSON(tuple[Signature, ...]), nullable=False),
    # In this order the cells of one release lie together, and comparing two releases reads two runs of pages.
    # PostgreSQL keeps rows in no order, so there the key's index holds what a comparison reads.
    sa.PrimaryKeyConstraint(
        *("product", "runner", "chip", "version", "bug_id", "reproducer_id", "driver"),
        postgresql_include=["outcome", "confirmed", "shows_bug", "runs", "failures", "signature"],
    ),
    sa.Index(None, "bug_id"),
    sa.Index("ix_cells_change", "change", "product", "version", "shows_bug", "bug_id"),
    sqlite_with_rowid=False,
)

# What bugs are looked up by, such as ("operator", "Resize").
facets = sa.Table(
    "facets",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, primary_key=True),
    verdict_key(),
    sa.Index(None, "bug_id"),
)


def replace_rows(
    connection: sa.Connection, table: sa.Table, bug_ids: Sequence[int], rows: Sequence[dict[str, Any]]
) -> None:
    """Makes `rows` all that those bugs have in the table. Writes nothing for a bug whose rows stand."""
    key = itemgetter(*(column.name for column in table.primary_key))
    stored = connection.execute(sa.select(table).where(table.c.bug_id.in_(bug_ids))).mappings()
    old, new = {key(row): dict(row) for row in stored}, {key(row): row for row in rows}
    stale = {row["bug_id"] for at, row in (old | new).items() if old.get(at) != new.get(at)}
    if stale:
        connection.execute(table.delete().where(table.c.bug_id.in_(stale)))
    if fresh := [row for row in rows if row["bug_id"] in stale]:
        connection.execute(table.insert(), fresh)


def with_facet(kind: str, value: str) -> sa.Select[Any]:
    return sa.select(facets.alias().c.bug_id).filter_by(kind=kind, value=value)
