"""The Alembic environment, which migrates on the connection that `Database` provides."""

from alembic import context

from classmark.desk.storage.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata)
with context.begin_transaction():
    context.run_migrations()
