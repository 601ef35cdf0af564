"""Named grids for maps."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

from pydantic import BaseModel, WithJsonSchema, computed_field
from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from hazegrid.errors import Conflict, listing, look_up
from hazegrid.science.geo.grid import Bounds, Grid
from hazegrid.store.database import EVERYTHING, Connection, Page
from hazegrid.store.tables import grids, maps

# Some tools misread a tuple's schema beside read-only fields.
_FOUR_NUMBERS = WithJsonSchema(
    {"type": "array", "items": {"type": "number"}, "minItems": 4, "maxItems": 4}
)
_MUCH_WIDER = 2


class NamedGrid(BaseModel):
    name: str
    crs: str
    bounds: Annotated[Bounds, _FOUR_NUMBERS]
    resolution: float
    mask: str | None

    @property
    def cells(self) -> Grid:
        return Grid.covering(self.crs, self.bounds, self.resolution)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def width(self) -> int:
        return self.cells.width

    @computed_field  # type: ignore[prop-decorator]
    @property
    def height(self) -> int:
        return self.cells.height


def add(connection: Connection, grid: NamedGrid) -> bool:
    """Store a grid, and return whether it is new. Refuse a name that a different grid has."""
    entry = insert(grids).values(dict(grid)).on_conflict_do_nothing().returning(grids.c.name)
    if connection.scalar(entry):
        return True
    if get(connection, grid.name) != grid:
        raise Conflict(f"A different grid is named {grid.name}. Delete it, or use another name.")
    return False


def listed(connection: Connection, page: Page = EVERYTHING) -> list[NamedGrid]:
    """Return the grids, by name."""
    rows = connection.execute(page.of(select(grids).order_by(grids.c.name)))
    return [NamedGrid(**row) for row in rows.mappings()]


def get(connection: Connection, name: str) -> NamedGrid:
    """Return a grid, or raise NotFound."""
    return look_up({grid.name: grid for grid in listed(connection)}, name, "grid")


def has_much_wider(connection: Connection, name: str) -> bool:
    """Return whether any grid covers over twice the area of this one."""
    areas = _areas(connection)
    return max(areas.values()) > _MUCH_WIDER * areas[name]


def minor(connection: Connection, map_counts: Mapping[str, int]) -> list[str]:
    """Return the grids beside which a version has as many maps, or more, of over twice the area.

    No default picks them, so that one map of a city does not take the place of the country's.
    """
    areas = _areas(connection) if len(map_counts) > 1 else dict.fromkeys(map_counts, 1.0)
    return [
        name
        for name, count in map_counts.items()
        if any(areas[g] > _MUCH_WIDER * areas[name] and n >= count for g, n in map_counts.items())
    ]


def _areas(connection: Connection) -> dict[str, float]:
    return {each.name: _km2(each.crs, each.bounds, each.resolution) for each in listed(connection)}


@lru_cache(maxsize=1024)
def _km2(crs: str, bounds: Bounds, resolution: float) -> float:
    cells = Grid.covering(crs, bounds, resolution)
    return float(cells.middle_cell.areas_km2().item()) * cells.whole.size


def hold(connection: Connection, grid: NamedGrid) -> None:
    """Keep a grid until the transaction ends. Refuse if its name has come to mean another."""
    query = select(grids).filter_by(name=grid.name).with_for_update(read=True)
    row = connection.execute(query).mappings().first()
    if not row or NamedGrid(**row) != grid:
        raise Conflict(
            f"The grid {grid.name} was deleted or defined anew while the map was made. Ask again.",
            cause="concurrent_change",
        )


def remove(connection: Connection, name: str) -> None:
    """Delete a grid, unless a map uses it."""
    get(connection, name)
    if users := connection.scalars(select(maps.c.id).where(maps.c.grid == name)).all():
        raise Conflict(
            f"The grid {name} is needed by the maps {listing(users)}. Delete those first.",
            cause="in_use",
        )
    connection.execute(delete(grids).where(grids.c.name == name))
