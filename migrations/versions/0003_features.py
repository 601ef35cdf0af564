"""Feature sets, and where a layer came from."""

import sqlalchemy as sa
from alembic import op
from geoalchemy2 import Geometry
from sqlalchemy.dialects.postgresql import JSONB

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "layers", sa.Column("mosaic", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("layers", sa.Column("derivation", JSONB))
    op.create_table(
        "feature_sets",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("description", JSONB, nullable=False),
        sa.Column(
            "created", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()
        ),
    )
    op.create_table(
        "features",
        sa.Column(
            "feature_set",
            sa.Text,
            sa.ForeignKey("feature_sets.name", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("shape", Geometry("GEOMETRY", 4326, spatial_index=False), nullable=False),
        sa.Column("properties", JSONB, nullable=False),
    )
    op.create_index("idx_features_shape", "features", ["shape"], postgresql_using="gist")
