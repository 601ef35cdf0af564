"""A report on a version, and on a map of it, as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from functools import partial

from hazegrid.errors import Problem, listing
from hazegrid.science.pollutants import POLLUTANTS
from hazegrid.science.time.periods import Period, as_ranges, expand
from hazegrid.store import grids
from hazegrid.store.models import version_files, versions
from hazegrid.store.models.manifest import Manifest
from hazegrid.store.network.station_filter import StationFilter
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue import credits
from hazegrid.workflows.drawing import draw_map
from hazegrid.workflows.drawing.colours import Colouring
from hazegrid.workflows.drawing.layout import Layout
from hazegrid.workflows.exposure import assess
from hazegrid.workflows.maps.map_notices import notices
from hazegrid.workflows.maps.stored_maps import MapReader
from hazegrid.workflows.runtime import memory, pages
from hazegrid.workflows.serving.explaining import EffectsQuery, version_effects
from hazegrid.workflows.training import explaining_plots, score_plots
from hazegrid.workflows.training.held_out_scores import ReviewedScheme, ScoresQuery, version_scores
from hazegrid.workflows.training.methods import BASELINES, fitted_to, informants, methods

_MOST_NAMES = 20
_PICTURED = *POLLUTANTS, "error_scale", "applicable", "unconfirmed"


def map_report(
    storage: Storage, map_id: str, query: assess.ExceedanceQuery, colouring: Colouring
) -> str:
    """Return the version's HTML report with a map, and its exceedance if a limit is given."""
    made = (reader := MapReader.of(storage, map_id)).described()
    limited = query.limit_for(Period.parse(made.period), made) is not None
    bands = [band for band in _PICTURED if band in made.bands]
    return version_report(
        storage,
        storage.read(versions.manifest, made.model, made.version),
        ScoresQuery(),
        notices(made),
        [("regions", storage.read(grids.get, made.grid).mask), *query.credited],
        map=made,
        pictures={b: _embedded(draw_map.of_maps([reader], b, colouring, Layout())) for b in bands},
        exceedance=assess.exceedance(storage, map_id, query) if limited else None,
    )


def version_report(
    storage: Storage,
    manifest: Manifest,
    query: ScoresQuery,
    warnings: list[str],
    more: Sequence[credits.Input] = (),
    **of_map: object,
) -> str:
    """Return an HTML report on a version: its data, method and scores."""
    reviewed = version_scores(storage, manifest, query).validation
    plots = memory.cached(
        ("plots of scores", storage, manifest.reference, manifest.created),
        partial(_plots_of_scores, storage, manifest, reviewed),
        lambda found: len(str(found)),
    )
    with storage.database.reading() as connection:
        credited = credits.of_version(storage, connection, manifest.model, manifest.version, more)
    return pages.render(
        "exposure/report.html",
        m=manifest,
        pollutant=POLLUTANTS[manifest.pollutant],
        periods=", ".join(as_ranges(expand(manifest.periods, manifest.december_before))),
        conditions=_conditions(manifest.station_filter or StationFilter()),
        fitted_to=fitted_to(manifest),
        informants=informants(manifest),
        methods=methods(manifest, reviewed),
        reviewed=reviewed,
        baselines=BASELINES,
        effects=_effects(storage, manifest),
        warnings=warnings,
        attribution=credits.in_words(credited),
        **plots,
        **of_map,
    )


def _plots_of_scores(
    storage: Storage, manifest: Manifest, reviewed: Sequence[ReviewedScheme]
) -> dict[str, object]:
    """Draw the plots that are the same in all reports on a version, whatever their query."""
    held_out = version_files.held_out(storage.models, manifest).collect()
    return {
        "densities": [_embedded(score_plots.density(held_out, *e)) for e in enumerate(reviewed)],
        "plots": _embedded(score_plots.distance_and_importance(manifest)),
        "by_lead": _embedded(score_plots.by_lead(manifest)),
        "residuals": [
            _embedded(explaining_plots.residuals(held_out, n, each.attribute or each.scheme))
            for n, each in enumerate(reviewed)
        ],
    }


def _effects(storage: Storage, manifest: Manifest) -> dict[str, object]:
    """Return the picture of the covariates' effects, or why there is none."""
    if not manifest.all_variables:
        return {}
    try:
        found = version_effects(storage, manifest.reference, EffectsQuery())
    except Problem as problem:  # the rest of the report needs no layers
        return {"reason": str(problem)}
    return {
        "picture": _embedded(explaining_plots.effects(found)),
        "left_out": max(len(found.effects) - explaining_plots.SHOWN_EFFECTS, 0),
    }


def _conditions(chosen: StationFilter) -> list[str]:
    """Return each condition of a station filter in words."""
    lists = [
        ("in the region set", [chosen.regions] if chosen.regions else []),
        ("in one of the regions", chosen.region),
        ("in the box (west, south, east, north)", [f"{side:g}" for side in chosen.bbox or ()]),
        *((f"with {name} as", values) for name, values in chosen.attributes.items()),
        ("among", chosen.ids),
        ("other than", chosen.exclude),
    ]
    return [f"{words} {listing(names, _MOST_NAMES)}" for words, names in lists if names]


def _embedded(png: bytes | None) -> str | None:
    return None if png is None else f"data:image/png;base64,{base64.b64encode(png).decode()}"
