"""Alembic runs this, with the connection and the options that its caller has given."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
