"""Makes the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "cases",
        sa.Column("pk", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column(
            "id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("current", sa.Boolean(), nullable=True),
        sa.Column("user", sa.Text(), nullable=True),
        sa.Column("niche", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("submitted", sa.Double(), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("grader", sa.Text(), nullable=True),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("embedder", sa.Text(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.Column("status", sa.Text(), nullable=True),
        sa.Column("unsent", sa.Boolean(), nullable=False),
        sa.Column("finished", sa.Double(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("teamwork", sa.Text(), nullable=True),
        sa.Column("choice", sa.Text(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("tokens", sa.BigInteger(), nullable=True),
        sa.Column("cost", sa.Double(), nullable=True),
        sa.Column("place", sa.BigInteger(), nullable=True),
        sa.Column("audit", sa.BigInteger(), nullable=True),
        sa.Column("usual", sa.Double(), nullable=True),
        sa.Column("accept_at", sa.Double(), nullable=True),
        sa.Column("uses", sa.Text(), nullable=True),
        sa.Column("scrubbed", sa.Boolean(), nullable=False),
        sa.Column("grade", sa.BigInteger(), nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.Column("credit", sa.Double(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("form", sa.Text(), nullable=True),
        sa.Column("counts", sa.Boolean(), nullable=False),
        sa.Column("in_balance", sa.Boolean(), nullable=False),
        sa.Column("changed", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("uid"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "cases_audited",
        "cases",
        ["tenant", "niche", "place"],
        unique=False,
        sqlite_where=sa.text("audit IS NOT NULL"),
        postgresql_where=sa.text("audit IS NOT NULL"),
    )
    op.create_index("cases_by_change", "cases", ["changed"], unique=False)
    op.create_index("cases_by_end", "cases", ["current", "finished"], unique=False)
    op.create_index("cases_by_id", "cases", ["tenant", "id", "current"], unique=True)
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
            "audit",
            "place",
        ],
        unique=False,
        sqlite_where=sa.text("tokens IS NOT NULL AND current = 1"),
        postgresql_where=sa.text("tokens IS NOT NULL AND current = true"),
    )
    op.create_index(
        "cases_by_place",
        "cases",
        ["tenant", "niche", "place"],
        unique=False,
        sqlite_where=sa.text("place IS NOT NULL"),
        postgresql_where=sa.text("place IS NOT NULL"),
    )
    op.create_index("cases_by_position", "cases", ["tenant", "niche", "position"], unique=False)
    op.create_index("cases_by_status", "cases", ["status", "tenant"], unique=False)
    op.create_index("cases_by_submission", "cases", ["tenant", "submitted"], unique=False)
    op.create_index(
        "cases_graded_late",
        "cases",
        ["tenant", "niche", "in_balance", "place"],
        unique=False,
        sqlite_where=sa.text("place IS NOT NULL AND grade IS NOT NULL"),
        postgresql_where=sa.text("place IS NOT NULL AND grade IS NOT NULL"),
    )
    op.create_index(
        "cases_to_accept",
        "cases",
        ["accept_at"],
        unique=False,
        sqlite_where=sa.text("accept_at IS NOT NULL"),
        postgresql_where=sa.text("accept_at IS NOT NULL"),
    )
    op.create_index(
        "cases_to_review",
        "cases",
        ["tenant", "current", "grade", "niche", "confidence", "audit", "place"],
        unique=False,
        sqlite_where=sa.text("place IS NOT NULL AND grade IS NULL AND current = 1"),
        postgresql_where=sa.text("place IS NOT NULL AND grade IS NULL AND current = true"),
    )
    op.create_index(
        "cases_unsent",
        "cases",
        ["submitted"],
        unique=False,
        sqlite_where=sa.text("unsent = 1"),
        postgresql_where=sa.text("unsent = true"),
    )
    op.create_table(
        "changes",
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("niche", sa.Text(), nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.Column("removed", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_table(
        "decisions",
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("void", sa.Boolean(), nullable=False),
        sa.Column("niche", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index(op.f("ix_decisions_kind"), "decisions", ["kind"], unique=False)
    op.create_index(op.f("ix_decisions_position"), "decisions", ["position"], unique=False)
    op.create_table(
        "holdings",
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("void", sa.Boolean(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("item", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("holdings_by_agent", "holdings", ["agent"], unique=False)
    op.create_index("holdings_by_item", "holdings", ["item", "agent"], unique=False)
    op.create_table(
        "niches",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("centre", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name"),
    )
    op.create_table(
        "snapshots",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("live", sa.Text(), nullable=False),
        sa.Column("roster", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name"),
    )
    op.create_table(
        "state",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("restoring", sa.Text(), nullable=True),
        sa.Column("erasure", sa.Text(), nullable=True),
        sa.Column("upgrade", sa.Text(), nullable=True),
        sa.Column("taught", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "tenants",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("frozen", sa.Boolean(), nullable=False),
        sa.Column("scheduled", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("tenant"),
    )
    op.create_table(
        "totals",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("done", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "day"),
    )
    op.create_table(
        "citations",
        sa.Column("case", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("source", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["source"], ["cases.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("case", "source"),
    )
    op.create_index(op.f("ix_citations_source"), "citations", ["source"], unique=False)
    op.create_table(
        "grades",
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("void", sa.Boolean(), nullable=False),
        sa.Column("case", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("batch", sa.Text(), nullable=True),
        sa.Column("given", sa.Double(), nullable=False),
        sa.Column("given_by", sa.Text(), nullable=True),
        sa.Column("feedback", sa.Text(), nullable=True),
        sa.Column("scores", sa.Text(), nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.Column("held", sa.Boolean(), nullable=True),
        sa.Column("unsent", sa.Boolean(), nullable=True),
        sa.Column("in_balance", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index(op.f("ix_grades_batch"), "grades", ["batch"], unique=False)
    op.create_index(op.f("ix_grades_case"), "grades", ["case"], unique=False)
    op.create_index(op.f("ix_grades_held"), "grades", ["held"], unique=False)
    op.create_index(op.f("ix_grades_position"), "grades", ["position"], unique=False)
    op.create_index(op.f("ix_grades_unsent"), "grades", ["unsent"], unique=False)
    op.create_table(
        "shown",
        sa.Column("case", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("item", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("case", "item"),
    )
    op.create_index(op.f("ix_shown_item"), "shown", ["item"], unique=False)
    op.create_table(
        "tags",
        sa.Column("case", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("case", "salt", "digest"),
    )
    op.create_index(op.f("ix_tags_digest"), "tags", ["digest"], unique=False)
    op.create_table(
        "traces",
        sa.Column("case", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("entries", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("case"),
    )
    op.create_index(op.f("ix_traces_time"), "traces", ["time"], unique=False)
    op.create_table(
        "lessons",
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("void", sa.Boolean(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("niche", sa.Text(), nullable=True),
        sa.Column("grade", sa.BigInteger(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("authors", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("embedder", sa.Text(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.Column("uses", sa.Text(), nullable=True),
        sa.Column("for_all", sa.Boolean(), nullable=False),
        sa.Column("closed_only", sa.Boolean(), nullable=False),
        sa.Column("retracted", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["grade"], ["grades.seq"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index(op.f("ix_lessons_grade"), "lessons", ["grade"], unique=False)
    op.create_index(op.f("ix_lessons_uid"), "lessons", ["uid"], unique=False)
    op.create_index("lessons_by_niche", "lessons", ["tenant", "niche", "kind"], unique=False)
