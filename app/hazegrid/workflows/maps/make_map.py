"""The job that makes one map, or the maps of a range as a stack."""

import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from pathlib import Path

from pydantic import Field

from hazegrid.causes import Reason
from hazegrid.errors import Conflict, Invalid, listing
from hazegrid.jobs.handler import Handler, Run
from hazegrid.science.time.periods import by_range
from hazegrid.store import events, grids, maps, stacks
from hazegrid.store.database import Connection
from hazegrid.store.files import loose_files
from hazegrid.store.files.file_store import file_digest
from hazegrid.store.grids import NamedGrid
from hazegrid.store.integrity import map_files
from hazegrid.store.maps import MapDescription, StoredMap
from hazegrid.workflows.maps import live_skill, write_maps
from hazegrid.workflows.maps.chunks import Tally, Work
from hazegrid.workflows.maps.plan import MapJob, MapRequest, Plan, PlannedMap, plan_maps
from hazegrid.workflows.runtime import parallel
from hazegrid.workflows.runtime.fields import digest
from hazegrid.workflows.serving.age import Aged
from hazegrid.workflows.serving.inputs import Inputs

# A piece repeats the work on each cell's covariates, so long ones are quicker. But several must
# fit into a job's time, on a slow machine too.
_PIECE_PERIODS, _PIECE_CELLS = 366, 1e10
_CELLS_A_SECOND = 1e6
_OF_ITS_MAKING = {"created", "readings", "own_stations_only", "provisional"}
_NO_CELL = Reason(
    "No cell of the grid has an estimate: it lies outside its mask, a covariate or the network's "
    "reach. Check the grid's `bounds` against the stations, and against the footprints in "
    "GET /v1/layers."
)


class MapMade(Aged):
    id: str = Field(description="Of the first map")
    reused: bool = Field(description="Whether every map existed already")
    computed: int = Field(description="How many did not")
    maps: dict[str, str] = Field(description="Every map's id, by period")
    stack: str | None = Field(description="For a range, the id of its maps as one series")
    issued: str | None = Field(None, description="If any map is a forecast: its issue time")
    refused: dict[str, str] = Field(description="Of a range, the periods that have no map, and why")
    refused_ranges: dict[str, str] = Field(description="The same, with one entry for each range")


def make_maps(run: Run, job: MapJob) -> MapMade:
    """Make each period's map, unless a sound one has the same inputs. A range commits in pieces."""
    run.progress(0, "Gathering the inputs")
    request = MapRequest(**job.model_dump(exclude={"age"}))  # which is no part of a map's id
    plan = plan_maps(run.storage, request, [request.period])
    with run.storage.database.writing() as connection:
        asked = maps.ask_again(connection, [each.id for each in plan.maps])
        stored = maps.get_all(connection, list(asked))
    damaged = {each.description.id: each for each in map_files.unsound(run.storage.files, stored)}
    existing = asked - damaged.keys()
    missing = [replace(e, damaged=damaged.get(e.id)) for e in plan.maps if e.id not in existing]
    computed = _make(run, plan, missing, request.is_range)
    made = existing | computed
    ids = {each.request.period: each.id for each in plan.maps if each.id in made}
    refused = plan.refused | {e.request.period: _NO_CELL for e in missing if e.id not in computed}
    if not ids:
        first = next(iter(refused.values()))
        raise Invalid(first, cause=first.cause)
    issued = next((e.request.issued for e in plan.maps[::-1] if e.id in made), None)
    return MapMade(
        id=next(iter(ids.values())),
        reused=not computed,
        computed=len(computed),
        maps=ids,
        stack=_add_stack(run, plan, ids, issued) if request.is_range else None,
        issued=issued,
        refused=dict(refused),
        refused_ranges=by_range(refused, run.storage.settings.december_before),
        **(job.age.fields if job.age else {}),
    )


def remake(run: Run, members: Sequence[StoredMap]) -> None:
    """Make the maps of a damaged folder again, under their ids, from the inputs that they had."""
    if not members:
        return
    first, left = members[0].description, {each.description.period: each for each in members}
    asked = first.model_dump(include={"period", "grid", "level", "threshold", "issued"})
    # A map of current readings has the trained ones, if it was made before any correction.
    for readings in dict.fromkeys([first.asked_readings, "trained", "current", None]):
        request = MapRequest(model=first.reference, readings=readings, **asked)
        plan, same = plan_maps(run.storage, request, list(left)), []
        for each in plan.maps:
            old = (stored := left[each.request.period]).description
            if each.inputs == old.inputs and old.lies_on(plan.grid.cells):
                same.append(replace(each, id=old.id, damaged=stored))
        made = _make(run, plan, same, is_range=len(members) > 1)
        if not (left := {p: each for p, each in left.items() if each.description.id not in made}):
            return
    raise Conflict(
        f"Its readings, layers or mask for {listing(left)} have changed since. Mend it from a "
        "backup, or delete it and ask for a new map."
    )


def _make(run: Run, plan: Plan, missing: Sequence[PlannedMap], is_range: bool) -> set[str]:
    """Return the ids of the maps that have any estimate."""
    if not missing:
        return set()
    made, done = set[str](), 0

    def progress(share: float) -> None:
        message = "Making maps" if is_range else "Estimating cells"
        run.progress((done + share * len(piece)) / len(missing), message)

    with parallel.pool(run.storage.settings) as pool:
        for work, piece in _pieces(plan, missing, run.storage.settings.job_seconds):
            with tempfile.TemporaryDirectory(dir=run.scratch) as folder:
                tally = write_maps.piece(pool, work, Path(folder), progress)
                made |= _store(run, plan, piece, tally, Path(folder), is_range)
            done += len(piece)
    return made


def _pieces(
    plan: Plan, missing: Sequence[PlannedMap], seconds: float
) -> Iterator[tuple[Work, list[PlannedMap]]]:
    """Yield the maps that are computed and stored together, with what they are computed from."""
    version, grid, level = missing[0].source.version, plan.grid.cells, missing[0].request.level
    mask = None if plan.mask is None else grid.to_cells(plan.mask)
    cells = min(_PIECE_CELLS, seconds * _CELLS_A_SECOND)
    most = max(1, min(_PIECE_PERIODS, int(cells / grid.whole.size))) if version.shares_work else 1
    # Only `auto`'s days and hours are so many that they need less room than float32 takes.
    is_exact = not version.shares_work or missing[0].source.period.traits.has_many_days
    for threshold, group in groupby(missing, lambda each: each.request.threshold):
        by_source = {each.source: each for each in group}
        for batch in Inputs(version, tuple(by_source)).split(most):
            work = Work(batch, level, threshold, grid, mask, is_exact)
            yield work, [by_source[each] for each in batch.periods]


def _add_stack(run: Run, plan: Plan, ids: dict[str, str], issued: str | None) -> str:
    members, manifest = list(ids.values()), plan.maps[0].source.version.manifest
    grids.hold(run.connection, plan.grid)
    if len(maps.ask_again(run.connection, members)) < len(members):
        raise Invalid(
            "Some of the range's maps were deleted while the others were made. If they expired, "
            "raise HAZEGRID_MAPS_GB. Then ask again."
        )
    stack = stacks.Stack(
        id=digest(members)[:20],
        model=manifest.model,
        version=manifest.version,
        grid=plan.grid.name,
        created=datetime.now(UTC),
        periods=list(ids),
        maps=members,
        issued=issued,
    )
    stacks.add(run.connection, stack)
    return stack.id


def _store(
    run: Run, plan: Plan, piece: list[PlannedMap], tally: Tally, scratch: Path, is_range: bool
) -> set[str]:
    """Store the piece in `scratch`, and return the ids of its maps that have any estimate."""
    if not tally.cells.any():
        return set()
    if plan.mask is not None:
        (scratch / maps.MASK).write_bytes(plan.mask.wkb)
    folder = f"maps/{uuid.uuid4().hex}"
    checksums = {path.name: file_digest(path) for path in scratch.iterdir()}
    described = partial(_described, plan.grid, tally, maps.DRAWS in checksums)
    members = [
        StoredMap(described(each, slot), folder, slot, checksums)
        for slot, each in enumerate(piece)
        if tally.cells[slot]
    ]
    size = sum(path.stat().st_size for path in scratch.iterdir())
    damaged = {each.id: each.damaged.folder for each in piece if each.damaged}
    # A range or a mended map commits at once. A new single map commits with its job.
    at_once = is_range or damaged
    with run.storage.database.writing() if at_once else nullcontext(run.connection) as connection:
        grids.hold(connection, plan.grid)
        if maps.add(connection, members, size, damaged):
            loose_files.claim(connection, "files", folder)
            for name in members[0].names:
                run.storage.files.write_file(members[0].key(name), scratch / name)
            if piece[0].source.issue and not damaged:
                live_skill.record(run.storage, connection, piece[0].source.version, members)
            if new := [each.description for each in members if each.description.id not in damaged]:
                _announce(connection, run.job_id, new)
    return {each.description.id for each in members}


def _announce(connection: Connection, job_id: str, new: list[MapDescription]) -> None:
    """Add new maps, in the order of their periods, to their job's one event."""

    def merged(earlier: events.Data, later: events.Data) -> events.Data:
        count = earlier["count"] + later["count"]
        return later | {"count": count, "first_period": earlier["first_period"]}

    last = new[-1].model_dump(include={"model", "version", "grid", "period", "issued"})
    about = last | {"map": new[-1].id, "count": len(new), "first_period": new[0].period}
    events.gather(connection, job_id, "map", about, merged)


def _described(
    grid: NamedGrid, tally: Tally, has_draws: bool, planned: PlannedMap, n: int
) -> MapDescription:
    made = MapDescription(
        **grid.model_dump(exclude={"name", "mask", "bounds"}),
        **planned.source.about,
        id=planned.id,
        grid=grid.name,
        bounds=grid.cells.bounds,
        created=datetime.now(UTC),
        provisional=planned.source.is_provisional,
        inputs=planned.inputs,
        own_stations_only=planned.request.readings is None,
        level=planned.request.level,
        threshold=planned.request.threshold,
        applicable_km=planned.source.version.manifest.applicable_km,
        regional_intervals=has_draws,
        bands=tally.bands[n],
        cells=tally.cells[n],
        cells_in_mask=tally.in_mask,
        clipped_share=tally.clipped[n] / tally.cells[n],
        absent_covariates={name: cells[n] for name, cells in tally.absent.items() if cells[n]},
        min=tally.lowest[n],
        max=tally.highest[n],
    )
    earlier = planned.damaged.description if planned.damaged else made
    return made.model_copy(update=earlier.model_dump(include=_OF_ITS_MAKING))


HANDLER = Handler("map", "maps", MapJob, make_maps, commits_in_pieces=True)
