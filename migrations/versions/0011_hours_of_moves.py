"""The hour of a station's move. Stored moves have none, so they hold from their day's start."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    comment = "The first hour at the next place; 0 for the start of the day"
    op.add_column(
        "former_places",
        sa.Column("hour", sa.Integer, nullable=False, server_default="0", comment=comment),
    )
    op.drop_constraint("former_places_pkey", "former_places")
    op.create_primary_key("former_places_pkey", "former_places", ["station", "until", "hour"])
