"""The revisions of the tables, for Alembic. A released one is never changed."""
