"""Wider indexes for the inbox, and more facets, which are made anew with the verdicts."""

from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.execute("DELETE FROM verdicts")
    op.drop_index(op.f("ix_reports_state_asked_at"), "reports")
    op.create_index("ix_reports_waiting", "reports", ["state", "asked_at", "owner", "kind", "judged_kind", "key"])
    op.drop_index(op.f("ix_drafts_state"), "drafts")
    op.create_index(op.f("ix_drafts_state_filing_id"), "drafts", ["state", "filing_id"])
