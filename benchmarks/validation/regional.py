"""Whether a region's intervals hold the truth, over simulated fields where it is known."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from benchmarks.validation.study import section, table
from hazegrid.cli.demos.simulated import BOUNDS, GRID, Island

FIELDS, KINDS = 20, ["auto", "kriging", "rf"]
LAYERS = ["aod", "elevation", "population"]
FIGURES = ["area_share_above", "mean"]


def load_island(study, seed):
    """A fresh island in a year of its own, with 40 to 150 of its clustered stations."""
    island, year, client = Island(seed), str(1901 + seed), study.client
    random = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = island.write(Path(name)).parent
        kept = random.permutation(len(island.stations))[: random.integers(40, 151)]
        own = {"station_id": f"field-{seed}-" + pl.col("station_id")}
        pl.read_csv(folder / "stations.csv")[kept].with_columns(**own).write_csv(
            folder / "stations.csv"
        )
        pl.read_csv(folder / "pm25.csv")[kept].with_columns(**own, period=pl.lit(year)).write_csv(
            folder / "pm25.csv"
        )
        uploads = [
            ("/v1/stations/import", "stations.csv", {}),
            ("/v1/observations/import", "pm25.csv", {}),
        ]
        uploads.append(("/v1/regions", "regions.geojson", {"set": f"simulated-{seed}"}))
        for layer in LAYERS:
            transform = "log1p" if layer == "population" else "none"
            uploads.append(
                (
                    "/v1/layers",
                    f"{layer}.tif",
                    {"variable": f"simulated_{layer}", "period": year, "transform": transform},
                )
            )
        for job in [client.upload(path, [folder / file], fields) for path, file, fields in uploads]:
            client.wait(job)
    client.post(
        "/v1/grids",
        name=f"simulated-{seed}",
        bounds=BOUNDS,
        resolution=0.1,
        mask=f"simulated-{seed}",
    )
    return island, year, kept


def region_weights(study, island, seed):
    """The area of each cell in the whole island, and then in each quarter."""
    features = study.client.get(f"/v1/regions/simulated-{seed}")["features"]
    shapes = [island.land, *(shapely.geometry.shape(each["geometry"]) for each in features)]
    return [GRID.areas_km2() * shapely.contains_xy(shape, *GRID.centres()) for shape in shapes]


def _trial(study, island, year, seed, kind):
    """For the whole island and for each quarter: whether each interval held, and its width."""
    name, covariates = f"simulated-{seed}", [f"simulated_{layer}" for layer in LAYERS]
    params = {"trees": 50, "slv": True} if kind == "rf" else {}
    made = study.train(
        "simulated", kind=kind, params=params, periods=[year], covariates=covariates, validation=[]
    )
    map_id = study.job("/v1/maps", model=f"simulated@{made['version']}", period=year, grid=name)[
        "id"
    ]
    lon, lat = GRID.centres()
    truth = island.true_value(lon, lat)
    on_land = truth[shapely.contains_xy(island.land, lon, lat)]
    limit = round(np.quantile(on_land, np.random.default_rng(seed).uniform(0.25, 0.75)))
    found = study.client.get(f"/v1/maps/{map_id}/exceedance", threshold=limit, regions=name)
    regions = [found["total"], *found["regions"]]
    for region, weights in zip(regions, region_weights(study, island, seed), strict=True):
        for figure, values in zip(FIGURES, (truth > limit, truth), strict=True):
            low, high = region[f"{figure}_interval"]
            true = np.average(values, weights=weights)
            yield {
                "kind": kind,
                "whole": region is found["total"],
                "figure": figure,
                "held": bool(low - 1e-9 <= true <= high + 1e-9),
                "width": high - low,
                "own_error": abs(region[figure] - true),
                "expected_error": abs(region[f"{figure}_expected"] - true),
            }


def coverage_of_shares(study):
    results = []
    for seed in range(FIELDS):
        island, year, _ = load_island(study, seed)
        for kind in KINDS:
            results += _trial(study, island, year, seed, kind)
    frame = pl.DataFrame(results)

    def held(kind, figure, whole):
        part = frame.filter(kind=kind, figure=figure, whole=whole)["held"]
        return f"{part.mean():.0%} of {len(part)}"

    def errors(kind, figure, spec):
        part = frame.filter(kind=kind, figure=figure)
        return f"{part['expected_error'].mean():{spec}} ({part['own_error'].mean():{spec}})"

    rows = [
        [
            f"`{kind}`",
            *(held(kind, figure, whole) for figure in FIGURES for whole in (True, False)),
            f"{frame.filter(kind=kind, figure=FIGURES[0], whole=True)['width'].mean():.0%}",
            errors(kind, "area_share_above", ".1%"),
            errors(kind, "mean", ".2f"),
        ]
        for kind in KINDS
    ]
    return section(
        "Coverage of regional intervals, on simulated fields",
        "How often a 90% interval holds the true figure, on simulated islands like the demo's, "
        "each with 40 to 150 clustered stations and a limit that cuts it in two. `rf` has the "
        "SLV and 50 trees. The errors are mean absolute errors of the expected figure, over "
        "islands and quarters, with those of the map's own figure in brackets.",
        table(
            [
                "Kind",
                "Share above: island",
                "Quarters",
                "Mean: island",
                "Quarters",
                "Width of the island's share",
                "Error of the share",
                "Error of the mean",
            ],
            rows,
        ),
    )
