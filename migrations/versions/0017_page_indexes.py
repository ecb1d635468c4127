"""What lists of bugs and the inbox read, in columns and indexes of its own. The verdicts are made anew."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.execute("DELETE FROM verdicts")
    with op.batch_alter_table("verdicts") as verdicts:
        verdicts.drop_column("view")
    # The view goes last, or SQLite would read through it to reach the others.
    with op.batch_alter_table("verdicts") as verdicts:
        verdicts.add_column(sa.Column("tracks", sa.Text(), nullable=False))
        verdicts.add_column(sa.Column("only_hunted", sa.Boolean(), nullable=False))
        verdicts.add_column(sa.Column("summary", sa.Text(), nullable=False))
        verdicts.add_column(sa.Column("view", sa.Text(), nullable=False))
    op.create_index("ix_verdicts_listing", "verdicts", ["tracks", "only_hunted", "status", "bug_id"])
    op.drop_index(op.f("ix_reports_state_asked_at"), "reports")
    op.create_index("ix_reports_waiting", "reports", ["state", "asked_at", "owner", "kind", "judged_kind", "key", "id"])
    op.create_index(op.f("ix_filings_report_id_bug_id_id"), "filings", ["report_id", "bug_id", "id"])
    op.drop_index(op.f("ix_drafts_state"), "drafts")
    op.create_index("ix_drafts_waiting", "drafts", ["state", "filing_id", "drafted_at"])
