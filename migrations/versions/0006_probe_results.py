"""What each probe gave in each environment."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    environment = sa.ForeignKey("environments.id", name=op.f("fk_probe_results_environment_id"))
    op.create_table(
        "probe_results",
        sa.Column("environment_id", sa.Integer(), environment, nullable=False),
        sa.Column("reproducer_id", sa.String(length=64), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("signature", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("environment_id", "reproducer_id", name=op.f("pk_probe_results")),
    )
