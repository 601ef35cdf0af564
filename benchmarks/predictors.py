"""`auto` on the tables of ../shared/predictors, beside extra trees on the same splits.

    python -m benchmarks.predictors

It rewrites its table in docs/reference/validation.md.
"""

from datetime import date

import numpy as np
import polars as pl
from sklearn.ensemble import ExtraTreesRegressor

import hazegrid
from benchmarks.validation.study import publish, table
from tests.harness import ROOT, SHARED

NO_PREDICTORS = "station_id", "lon", "lat", "fold", "type", "area"
SPLITS = 20


def _read(folder):
    stations, readings = (
        pl.read_csv(
            SHARED / "predictors" / folder / name, infer_schema_length=None, null_values="NA"
        )
        for name in ("stations.csv", "readings.csv.gz")
    )
    names = [name for name in stations.columns if name not in NO_PREDICTORS]
    return readings.drop_nulls().join(stations, "station_id", maintain_order="left"), names


def _auto(known, others, names):
    options = {"pollutant": "no2", "validation": [], "calibrate": False}
    known = known.select("station_id", "lon", "lat", "period", "no2", *names)
    return hazegrid.fit(known, covariates=names, **options).predict(others)["no2"].to_numpy()


def _trees(known, others, names):
    inputs = [pl.col(name).fill_null(known[name].mean()) for name in (*names, "lon", "lat")]
    trees = ExtraTreesRegressor(200, max_features=1 / 3, random_state=0)
    return trees.fit(known.select(inputs), known["no2"]).predict(others.select(inputs))


def _rmse(estimate, rows, names, splits):
    errors = [
        estimate(rows.filter(~held), rows.filter(held), names) - rows.filter(held)["no2"].to_numpy()
        for held in splits
    ]
    return f"{np.sqrt(np.mean(np.concatenate(errors) ** 2)):.2f}"


def _folds(rows):
    return [rows["fold"].to_numpy() == fold for fold in rows["fold"].unique().sort()]


def scores():
    rows, names = _read("germany_netherlands")
    ranks = (np.random.default_rng(seed).permutation(rows.height) for seed in range(SPLITS))
    splits = [rank >= 0.8 * rows.height for rank in ranks]
    both = (_rmse(each, rows, names, splits) for each in (_auto, _trees))
    yield ["Germany and the Netherlands: 474 sites, 58 predictors, 20 random splits", *both, "6.83"]
    rows, names = _read("amsterdam")
    both = (_rmse(each, rows, names, _folds(rows)) for each in (_auto, _trees))
    yield ["Amsterdam: 132 sites, 89 predictors, ten folds", *both, ""]
    # Hazegrid has neither NOx nor fortnights, so they pass as NO2 on consecutive days.
    rows, names = _read("los_angeles")
    days = pl.duration(days=pl.col("period").rank("dense"))
    rows = rows.with_columns(period=date(2000, 1, 1) + days).rename({"nox_ppb": "no2"})
    rmse = _rmse(_auto, rows, names, _folds(rows))
    yield [
        "Los Angeles: NOx in ppb at 25 sites, 6 predictors, the authors' folds",
        rmse,
        "",
        "16.2",
    ]


if __name__ == "__main__":
    headers = ["Held-out sites", "`auto`", "Extra trees", "Published"]
    publish(ROOT / "docs/reference/validation.md", {"predictors": table(headers, list(scores()))})
