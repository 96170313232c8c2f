"""Adds the trials of lessons"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "lesson_sources",
        sa.Column("lesson", sa.BigInteger(), nullable=False),
        sa.Column("grade", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["grade"], ["grades.seq"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["lesson"], ["lessons.seq"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("lesson", "grade"),
    )
    op.create_index(op.f("ix_lesson_sources_grade"), "lesson_sources", ["grade"], unique=False)
    op.add_column("lessons", sa.Column("trial", sa.Text(), nullable=True))
    op.add_column("lessons", sa.Column("withheld", sa.Boolean(), nullable=True))
