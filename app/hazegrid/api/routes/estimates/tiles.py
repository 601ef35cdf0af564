import html
import math
from typing import Annotated

from fastapi import Path, Request, Response
from pydantic import BaseModel, Field

from hazegrid.api.http.access import Store, resource
from hazegrid.api.http.downloads import of_media_type
from hazegrid.api.http.queries import InQuery
from hazegrid.workflows.drawing.colours import Legend
from hazegrid.workflows.drawing.tile_cells import SIZE
from hazegrid.workflows.drawing.tiles import Painter, View
from hazegrid.workflows.maps.map_notices import notices

router = resource("Tiles")

_MOST_ZOOM = 22
_MERCATOR_LIMIT = 85.0511

Zoom = Annotated[int, Path(ge=0, le=_MOST_ZOOM)]
Index = Annotated[int, Path(ge=0)]


class TileJson(BaseModel):
    tilejson: str = "3.0.0"
    name: str
    tiles: list[str]
    bounds: tuple[float, float, float, float]
    minzoom: int = 0
    maxzoom: int
    legend: str
    scale: Legend
    description: str | None = Field(
        None, description="The map's warnings, escaped as HTML", exclude_if=lambda text: not text
    )
    attribution: str | None = Field(
        description="The credits. Web maps take this as HTML, so & < and > are escaped.",
        exclude_if=lambda text: not text,
        default=None,
    )


@router.get("/maps/{map_id}/tiles/{z}/{x}/{y}.png", **of_media_type("image/png"))
def get_tile(
    storage: Store, map_id: str, z: Zoom, x: Index, y: Index, view: InQuery[View]
) -> Response:
    """Return one Web Mercator tile of a map, as a PNG."""
    picture = Painter(storage, map_id, view).tile(z, x, y)
    return Response(picture, 200, {"Cache-Control": "private, max-age=3600"}, "image/png")


@router.get("/maps/{map_id}/tilejson.json")
def get_tilejson(storage: Store, request: Request, map_id: str, view: InQuery[View]) -> TileJson:
    """Return the TileJSON with which a web map or a GIS finds the map's tiles and legend."""
    painter = Painter(storage, map_id, view)
    info, grid, scale = painter.made, painter.made.cells_grid, painter.legend
    west, south, east, north = grid.envelope().bounds
    # Where a cell is about 16 pixels wide.
    zoom = math.ceil(math.log2(16 * 360 * grid.width / (east - west) / SIZE))
    tiles = request.url.replace(path=f"/v1/maps/{info.id}/tiles/{{z}}/{{x}}/{{y}}.png")
    state = painter.reader.described()
    return TileJson(
        name=f"{info.reference}, {info.when}",
        tiles=[str(tiles)],
        bounds=(west, max(south, -_MERCATOR_LIMIT), east, min(north, _MERCATOR_LIMIT)),
        maxzoom=min(max(zoom, 0), _MOST_ZOOM),
        legend=f"{scale.label}, from {scale.min:g} to {scale.max:g}",
        scale=scale,
        description=html.escape(" ".join(notices(state)), quote=False),
        attribution=html.escape(state.attribution or "", quote=False),
    )
