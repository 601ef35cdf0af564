"""`auto` beside GPBoost and LightGBM, on the same held-out stations in 30 days of two networks.

    python -m benchmarks.rivals

It needs the extra `bench`, and rewrites the table of rivals in docs/reference/performance.md.
"""

import time
from functools import cache
from itertools import product

import gpboost
import lightgbm
import numpy as np
import polars as pl
import rasterio
from pyproj import Proj
from scipy.spatial import KDTree

import hazegrid
from benchmarks.validation.study import COVARIATES, publish, table
from hazegrid.science.geo.sampling import Raster, sample
from hazegrid.store.files.rasters import open_raster
from tests.harness import ROOT, SHARED

FOLDS, NEIGHBOURS = 3, 10
SCHEMES = "fold_station", "fold_block"
PLACE = ["x_km", "y_km"]


def _with_days(stations, readings, pollutant, first, last):
    """Return the readings of some days, each with its station's columns and its place in km."""
    flat = Proj(proj="aeqd", lon_0=stations["lon"].mean(), lat_0=stations["lat"].mean(), units="km")
    places = dict(zip(PLACE, flat(*stations["lon", "lat"].to_numpy().T), strict=True))
    rows = pl.read_csv(readings, try_parse_dates=True).drop_nulls(pollutant)
    rows = rows.filter(pl.col("period").cast(pl.String).is_between(pl.lit(first), pl.lit(last)))
    rows = rows.join(stations.with_columns(**places), "station_id", maintain_order="left")
    return rows.with_columns(value=pl.col(pollutant), day=pl.col("period").dt.ordinal_day())


def _layer(path):
    """`open_raster` is for stored files, which have NaN in place of a fill code."""
    with rasterio.open(path) as file:
        return Raster.of(open_raster(path).grid, file.read(1, masked=True).filled(np.nan))


@cache
def china():
    folder = SHARED / "china"
    stations = pl.read_csv(folder / "stations.csv")
    lon, lat = stations["lon", "lat"].to_numpy().T.copy()
    layers = {n: sample(_layer(folder / f"layers/{n}.tif"), lon, lat) for n in COVARIATES}
    layers["population"] = np.log1p(layers["population"])
    filled = {name: np.nan_to_num(each, nan=np.nanmedian(each)) for name, each in layers.items()}
    days = folder / "pm25_daily_2019.csv.gz", "pm25", "2019-01-01", "2019-01-30"
    return _with_days(stations.with_columns(**filled), *days), "pm25", COVARIATES


@cache
def europe():
    folder = SHARED / "daily/europe"
    stations = pl.read_csv(folder / "stations.csv").rename({"fold": "fold_station"})
    # Whole blocks of 2°, as in China's file.
    block = pl.struct(pl.col("lon") // 2, pl.col("lat") // 2).rank("dense")
    days = folder / "readings.csv.gz", "pm10", "2005-01-01", "2005-01-30"
    return _with_days(stations.with_columns(fold_block=block), *days), "pm10", []


def auto(known, others, pollutant, names):
    frame = known.select("station_id", "lon", "lat", "period", pollutant, *names)
    options = {"pollutant": pollutant, "validation": [], "calibrate": False}
    return hazegrid.fit(frame, covariates=names, **options).predict(others)[pollutant].to_numpy()


def space_time_process(known, others, _, names):
    """A Gaussian process with Vecchia's approximation, and a mean that is linear in covariates."""

    def linear(rows):
        standard = [(rows[n] - known[n].mean()) / known[n].std() for n in names]
        return np.column_stack([np.ones(len(rows)), *standard])

    model = gpboost.GPModel(
        gp_coords=known.select("day", *PLACE).to_numpy(),
        cov_function="matern_space_time",
        cov_fct_shape=0.5,
        gp_approx="vecchia",
    )
    model.fit(known["value"].to_numpy(), linear(known))
    places = others.select("day", *PLACE).to_numpy()
    return model.predict(gp_coords_pred=places, X_pred=linear(others))["mu"]


def _neighbours(known, rows):
    """Return the day's nearest readings, their distances and their inverse-distance mean.

    A station is never its own neighbour.
    """
    found = np.empty((2, len(rows), NEIGHBOURS))
    for (day,), of_day in known.group_by("day"):
        asked = rows.filter(at := rows["day"].to_numpy() == day)
        km, near = KDTree(of_day[PLACE].to_numpy()).query(asked[PLACE].to_numpy(), NEIGHBOURS + 1)
        is_same = of_day["station_id"].to_numpy()[near] == asked["station_id"].to_numpy()[:, None]
        kept = np.argsort(is_same, axis=1, kind="stable")[:, :NEIGHBOURS]
        both = of_day["value"].to_numpy()[near], km
        found[:, at] = [np.take_along_axis(each, kept, axis=1) for each in both]
    values, km = found
    return np.column_stack([values, km, np.average(values, axis=1, weights=km.clip(1) ** -2.0)])


def boosted_trees(known, others, _, names):
    """LightGBM on neighbours, covariates, place and day. A fifth of the stations set its length."""

    def inputs(stations, rows):
        return np.hstack([_neighbours(stations, rows), rows.select(*names, *PLACE, "day")])

    def data(stations, rows):
        return lightgbm.Dataset(inputs(stations, rows), rows["value"].to_numpy())

    params = {"learning_rate": 0.03, "feature_fraction": 0.5, "verbose": -1, "seed": 0}
    params |= {"bagging_fraction": 0.8, "bagging_freq": 1}
    aside = known["station_id"].rank("dense") % 5 == 0
    inner, stopping = known.filter(~aside), known.filter(aside)
    stop = [lightgbm.early_stopping(50, verbose=False)]
    trial = lightgbm.train(
        params, data(inner, inner), 3000, [data(inner, stopping)], callbacks=stop
    )
    model = lightgbm.train(params, data(known, known), trial.best_iteration)
    return model.predict(inputs(known, others))


NETWORKS = {"China, PM2.5": china, "Europe, PM10": europe}
METHODS = {"`auto`": auto, "GPBoost": space_time_process, "LightGBM": boosted_trees}


def trial(network, method, scheme, fold):
    """Return the errors in one fold, and the seconds of the clock and of the processor."""
    rows, pollutant, names = NETWORKS[network]()
    held = rows.filter(is_held := rows[scheme] % FOLDS == fold)
    start = np.array([time.perf_counter(), time.process_time()])
    places = held.drop("value", pollutant)
    estimates = METHODS[method](rows.filter(~is_held), places, pollutant, names)
    seconds = [time.perf_counter(), time.process_time()] - start
    return estimates.clip(0) - held["value"].to_numpy(), seconds


def scores():
    for network in NETWORKS:
        # Loading its compiled loops is like the others' import, so it is not timed.
        trial(network, "`auto`", SCHEMES[0], 0)
        errors, seconds = {}, {method: [] for method in METHODS}
        for method, scheme in product(METHODS, SCHEMES):
            found, times = zip(
                *(trial(network, method, scheme, n) for n in range(FOLDS)), strict=True
            )
            errors[method, scheme] = np.concatenate(found)
            seconds[method] += times
        # `auto` gives no estimate far beyond its network, so no method is scored there.
        scored = {scheme: np.isfinite(errors["`auto`", scheme]) for scheme in SCHEMES}
        print(
            network, *(f"{s}: {each.sum():,} of {len(each):,} rows" for s, each in scored.items())
        )
        for method in METHODS:
            rmse = [np.sqrt(np.mean(errors[method, s][scored[s]] ** 2)) for s in SCHEMES]
            figures = *rmse, *np.mean(seconds[method], axis=0)
            yield [network, method, *(f"{each:.2f}" for each in figures)]


if __name__ == "__main__":
    headers = ["Network", "Method", "RMSE by station", "RMSE by block", "Seconds", "CPU seconds"]
    rows = table(headers, list(scores()))
    publish(ROOT / "docs/reference/performance.md", {"rivals": rows})
