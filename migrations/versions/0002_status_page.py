"""What the status page reads and keeps: cells, facets, the search index, and who did what."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_RELEASE = ("product", "runner", "chip", "version")


def _bug_id(table: str) -> sa.Column[int]:
    key = sa.ForeignKey("verdicts.bug_id", name=op.f(f"fk_{table}_bug_id"), ondelete="CASCADE")
    return sa.Column("bug_id", sa.Integer(), key, nullable=False)


def upgrade() -> None:
    # They are made again on first use, and fill the new tables as they are.
    op.execute("DELETE FROM verdicts")
    op.create_table(
        "cells",
        _bug_id("cells"),
        sa.Column("reproducer_id", sa.String(length=64), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in (*_RELEASE, "driver")),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("change", sa.Text(), nullable=True),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("shows_bug", sa.Boolean(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=True),
        sa.Column("signatures", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint(
            *(*_RELEASE, "bug_id", "reproducer_id", "driver"),
            name=op.f("pk_cells"),
            postgresql_include=["outcome", "confirmed", "shows_bug", "runs", "failures", "signature"],
        ),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_cells_bug_id"), "cells", ["bug_id"])
    op.create_index("ix_cells_change", "cells", ["change", "product", "version", "shows_bug", "bug_id"])
    if op.get_bind().dialect.name == "postgresql":
        # These columns go together. Taken for independent, an environment seems to have a fiftieth of its cells.
        op.execute("CREATE STATISTICS st_cells_place (mcv) ON product, runner, chip, version, driver FROM cells")
    op.create_table(
        "facets",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        _bug_id("facets"),
        sa.PrimaryKeyConstraint("kind", "value", "bug_id", name=op.f("pk_facets")),
    )
    op.create_index(op.f("ix_facets_bug_id"), "facets", ["bug_id"])
    op.create_table(
        "search_terms",
        sa.Column("term", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        _bug_id("search_terms"),
        sa.Column("weight", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("term", "bug_id", name=op.f("pk_search_terms")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_search_terms_bug_id"), "search_terms", ["bug_id"])
    op.create_table(
        "search_entries",
        _bug_id("search_entries"),
        sa.Column("digest", sa.String(length=64), nullable=False),
        sa.Column("signatures", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("bug_id", name=op.f("pk_search_entries")),
    )
    op.create_table(
        "actions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("bug_id", sa.Integer(), sa.ForeignKey("bugs.id", name=op.f("fk_actions_bug_id")), nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("done_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_actions")),
    )
    op.create_index(op.f("ix_actions_bug_id"), "actions", ["bug_id"])
