"""Advice: explanations, workarounds and what minimizing finds."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "advice",
        sa.Column("reproducer_id", sa.String(length=64), nullable=False),
        sa.Column("document", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["reproducer_id"], ["reproducers.id"], name=op.f("fk_advice_reproducer_id")),
        sa.PrimaryKeyConstraint("reproducer_id", name=op.f("pk_advice")),
    )
    op.create_table(
        "printed_explanations",
        sa.Column("report_id", sa.Integer(), nullable=False),
        sa.Column("content_digest", sa.String(length=64), nullable=False),
        sa.Column("explanations", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["report_id"], ["reports.id"], name=op.f("fk_printed_explanations_report_id")),
        sa.PrimaryKeyConstraint("report_id", name=op.f("pk_printed_explanations")),
    )
