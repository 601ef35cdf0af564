"""The audit trail, replies to retried requests, loose files, and more on jobs and maps."""

from datetime import datetime

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0004"
down_revision = "0003"


def _now(name: str) -> sa.Column[datetime]:
    return sa.Column(name, sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now())


def upgrade() -> None:
    op.add_column("jobs", sa.Column("uploads", sa.Integer, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("spared", sa.Integer, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("private", sa.Boolean, nullable=False, server_default="false"))
    op.create_index("jobs_by_status", "jobs", ["status", "key_id"])
    op.add_column("maps", sa.Column("bytes", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("maps", _now("asked"))
    op.create_table(
        "loose_files",
        sa.Column("area", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        _now("time"),
        sa.Column("key_id", sa.Integer),
        sa.Column("key_name", sa.Text),
        sa.Column("request_id", sa.Text),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("details", JSONB, nullable=False),
        sa.Column("job_id", sa.Text, index=True),
    )
    op.create_table(
        "replies",
        sa.Column("key_id", sa.Integer, primary_key=True),
        sa.Column("token", sa.Text, primary_key=True),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("reply", JSONB),
        _now("created"),
    )
    op.create_index("replies_by_age", "replies", ["created"])
