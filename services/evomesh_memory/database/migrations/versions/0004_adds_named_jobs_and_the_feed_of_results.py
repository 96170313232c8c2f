"""Adds named jobs and the feed of results"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "job_versions",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("digests", sa.Text(), nullable=False),
        sa.Column("question", sa.Integer(), nullable=False),
        sa.Column("renaming", sa.BigInteger(), nullable=True),
        sa.Column("void", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name", "version"),
    )
    op.create_table(
        "jobs",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("niche", sa.Text(), nullable=True),
        sa.Column("last_case", sa.BigInteger(), nullable=True),
        sa.Column("compared_with", sa.Integer(), nullable=True),
        sa.Column("checking", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("tenant", "name"),
    )
    op.create_table(
        "results",
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("case", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("result", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index(op.f("ix_results_case"), "results", ["case"], unique=False)
    op.create_index("results_by_tenant", "results", ["tenant", "number"], unique=False)
    op.create_table(
        "standings",
        sa.Column("grade", sa.BigInteger(), nullable=False),
        sa.Column("question", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("standing", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["grade"], ["grades.seq"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("grade", "question"),
    )
    op.create_index(op.f("ix_standings_standing"), "standings", ["standing"], unique=False)
    op.add_column("cases", sa.Column("job_name", sa.Text(), nullable=True))
    op.add_column("cases", sa.Column("trusted", sa.Boolean(), nullable=True))
    op.add_column("cases", sa.Column("instruction", sa.Text(), nullable=True))
    op.add_column("cases", sa.Column("renamed", sa.Text(), nullable=True))
    op.add_column("cases", sa.Column("doubt", sa.Text(), nullable=True))
    op.drop_index(
        op.f("cases_by_job"),
        table_name="cases",
        sqlite_where=sa.text("tokens IS NOT NULL AND current = 1"),
    )
    op.create_index(
        "cases_by_job",
        "cases",
        [
            "tenant",
            "current",
            "niche",
            "job",
            "pk",
            "status",
            "score",
            "tokens",
            "cost",
            "counts",
            "confidence",
            "trusted",
            "audit",
            "place",
        ],
        unique=False,
        sqlite_where=sa.text("tokens IS NOT NULL AND current = 1"),
        postgresql_where=sa.text("tokens IS NOT NULL AND current = true"),
    )
    op.drop_index(
        op.f("cases_to_review"),
        table_name="cases",
        sqlite_where=sa.text("place IS NOT NULL AND grade IS NULL AND current = 1"),
    )
    op.create_index(
        "cases_to_review",
        "cases",
        ["tenant", "current", "grade", "niche", "confidence", "trusted", "audit", "place"],
        unique=False,
        sqlite_where=sa.text("place IS NOT NULL AND grade IS NULL AND current = 1"),
        postgresql_where=sa.text("place IS NOT NULL AND grade IS NULL AND current = true"),
    )
    op.create_index(
        "cases_in_doubt",
        "cases",
        ["tenant", "niche", "job"],
        unique=False,
        sqlite_where=sa.text("doubt IS NOT NULL"),
        postgresql_where=sa.text("doubt IS NOT NULL"),
    )
