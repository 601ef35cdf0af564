from fastapi import Response

from hazegrid.api.http.access import Store, resource
from hazegrid.api.http.changes import Change
from hazegrid.api.http.paging import Listing, Paging
from hazegrid.store import grids, maps
from hazegrid.store.grids import NamedGrid
from hazegrid.workflows.catalogue.define_grid import GridDefinition, define_grid

router = resource("Grids")


@router.post("/grids", status_code=201, responses={200: {"model": NamedGrid}})
def create_grid(change: Change, request: GridDefinition, response: Response) -> NamedGrid:
    """Define a grid for maps. The answer is 200 if the same grid already exists."""
    with change.storage.database.writing() as connection:
        grid, new = define_grid(connection, request)
        if new:
            change.record(connection, "create_grid", name=grid.name)
    response.status_code = 201 if new else 200
    return grid


@router.get("/grids")
def list_grids(storage: Store, paging: Paging) -> Listing[NamedGrid]:
    """List the grids."""
    return paging.listing(storage.read(grids.listed, paging.page))


@router.get("/grids/{name}")
def get_grid(storage: Store, name: str) -> NamedGrid:
    """Describe a grid: its CRS, bounds, resolution and mask."""
    return storage.read(grids.get, name)


@router.delete("/grids/{name}", status_code=204)
def delete_grid(change: Change, name: str, with_maps: bool = False) -> None:
    """Delete a grid that no map uses; or `with_maps`, the grid and its maps."""
    with change.deleting() as connection:
        if with_maps:
            maps.remove_with(connection, grid=name)
        grids.remove(connection, name)
