"""Hazegrid's own tables."""

import sqlalchemy as sa
from alembic import op
from geoalchemy2 import Geometry
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("CREATE EXTENSION IF NOT EXISTS postgis")
    op.create_table(
        "hourly_readings",
        sa.Column("station", sa.Integer(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("instant", sa.BigInteger(), nullable=False, comment="Seconds since 1970, UTC"),
        sa.Column("pm25", sa.Double(), nullable=False),
        sa.Column(
            "hour", sa.Integer(), nullable=False, comment="Shared by the readings of one local hour"
        ),
        sa.Column(
            "day_hours", sa.SmallInteger(), nullable=False, comment="24, unless the clocks change"
        ),
        sa.PrimaryKeyConstraint("station", "instant"),
    )
    op.create_index(op.f("ix_hourly_readings_day"), "hourly_readings", ["day"])
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("request", JSONB(), nullable=False),
        sa.Column("result", JSONB(), nullable=True),
        sa.Column("error", JSONB(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("key_id", sa.Integer(), nullable=True),
        sa.Column(
            "created", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
        sa.Column("finished", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("jobs_by_age", "jobs", ["created"])
    op.create_table(
        "keys",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("initial", sa.Boolean(), nullable=False),
        sa.Column(
            "created", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "models",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("last_version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "rasters",
        sa.Column("raster", sa.Text(), nullable=False, comment="SHA-256 of the file"),
        sa.Column("footprint", Geometry("MULTIPOLYGON", 4326, spatial_index=False), nullable=False),
        sa.Column("description", JSONB(), nullable=False),
        sa.PrimaryKeyConstraint("raster"),
    )
    op.create_index("idx_rasters_footprint", "rasters", ["footprint"], postgresql_using="gist")
    op.create_table(
        "readings",
        sa.Column("period", sa.Text(collation="C"), nullable=False),
        sa.Column("station", sa.Integer(), nullable=False),
        sa.Column("pm25", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("period", "station"),
    )
    op.create_index(op.f("ix_readings_station"), "readings", ["station"])
    op.create_table(
        "region_sets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False, comment="Of the shapes"),
        sa.Column(
            "created", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "revisions",
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("topic"),
    )
    op.create_table(
        "stations",
        sa.Column("station", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("station_id", sa.Text(collation="C"), nullable=False),
        sa.Column("place", Geometry("POINT", 4326, spatial_index=False), nullable=False),
        sa.Column("attributes", JSONB(), nullable=False),
        sa.PrimaryKeyConstraint("station"),
        sa.UniqueConstraint("station_id"),
    )
    op.create_index("idx_stations_place", "stations", ["place"], postgresql_using="gist")
    op.create_index(
        "stations_on_the_globe",
        "stations",
        [sa.literal_column("geography(place)")],
        postgresql_using="gist",
    )
    op.create_table(
        "variables",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("transform", sa.Text(), nullable=False),
        sa.Column("aggregate", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "former_places",
        sa.Column("station", sa.Integer(), nullable=False),
        sa.Column("until", sa.Date(), nullable=False),
        sa.Column("lon", sa.Double(), nullable=False),
        sa.Column("lat", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["station"], ["stations.station"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("station", "until"),
    )
    op.create_table(
        "grids",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("crs", sa.Text(), nullable=False),
        sa.Column("bounds", sa.ARRAY(sa.Double()), nullable=False),
        sa.Column("resolution", sa.Double(), nullable=False),
        sa.Column("mask", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["mask"],
            ["region_sets.name"],
        ),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "layers",
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("period", sa.Text(collation="C"), nullable=False),
        sa.Column("raster", sa.Text(), nullable=False),
        sa.Column(
            "created", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
        sa.ForeignKeyConstraint(
            ["raster"],
            ["rasters.raster"],
        ),
        sa.ForeignKeyConstraint(["variable"], ["variables.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("variable", "period"),
    )
    op.create_index(op.f("ix_layers_raster"), "layers", ["raster"])
    op.create_table(
        "regions",
        sa.Column("region_set", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("shape", Geometry("MULTIPOLYGON", 4326, spatial_index=False), nullable=False),
        sa.ForeignKeyConstraint(["region_set"], ["region_sets.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("region_set", "id"),
    )
    op.create_index("idx_regions_shape", "regions", ["shape"], postgresql_using="gist")
    op.create_table(
        "versions",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column(
            "fingerprint", sa.Text(), nullable=False, comment="Of the request and its inputs"
        ),
        sa.Column("manifest", JSONB(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model"],
            ["models.name"],
        ),
        sa.PrimaryKeyConstraint("model", "version"),
    )
    op.create_table(
        "aliases",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model", "version"], ["versions.model", "versions.version"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("model", "alias"),
    )
    op.create_table(
        "maps",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("grid", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("description", JSONB(), nullable=False),
        sa.Column(
            "created", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
        sa.ForeignKeyConstraint(
            ["grid"],
            ["grids.name"],
        ),
        sa.ForeignKeyConstraint(
            ["model", "version"],
            ["versions.model", "versions.version"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "pinned_layers",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("period", sa.Text(collation="C"), nullable=False),
        sa.Column("raster", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model", "version"], ["versions.model", "versions.version"], ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["raster"],
            ["rasters.raster"],
        ),
        sa.PrimaryKeyConstraint("model", "version", "variable", "period"),
    )
    op.create_index(op.f("ix_pinned_layers_raster"), "pinned_layers", ["raster"])
