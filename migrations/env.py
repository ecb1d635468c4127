"""Run by `triage.store.database` on first use, inside its own transaction."""

from alembic import context

from triage.store.schema import whole_schema

connection = context.config.attributes["connection"]
context.configure(connection=connection, target_metadata=whole_schema(), render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
