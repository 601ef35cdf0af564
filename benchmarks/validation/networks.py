"""The default model on daily networks, and on small annual ones, beside their baselines."""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.validation.study import by, section, table
from hazegrid.science.time.periods import as_ranges, expand

SEASONS = {"Spring": (3, 4, 5), "Summer": (6, 7, 8), "Autumn": (9, 10, 11), "Winter": (12, 1, 2)}
COUNTRIES = ["australia", "brazil", "canada", "chile", "india", "japan"]
HEADERS = ["Readings", "`auto`", "`idw`", "Kriging", "Checked", "Set aside", "In 90% interval"]
INSIDE = pl.col("observed").clip(0).is_between("lower", "upper").mean()


@dataclass(frozen=True)
class Network:
    folder: str
    label: str
    pollutant: str
    layers: list = field(default_factory=list)
    kriging: str = ""
    published: str = ""


DAILY = [
    Network("germany", "Germany, 2005", "pm10", [], "6.16", "6.05 (gstat)"),
    Network("europe", "Europe, 2005", "pm10", ["emep_pm10"], "10.69", "10.12 (vine copula)"),
    Network(
        "piemonte",
        "Piemonte, winter",
        "pm10",
        ["elevation", "emissions", "mixing_height", "precipitation", "temperature", "wind"],
        "18.41",
    ),
]


def days_of(path):
    """The days that a file has readings for, as ranges."""
    return as_ranges(expand(pl.read_csv(path, columns=["period"])["period"].unique()))


def _import(study, what, name, path):
    """Import a table, with the network's name in its stations' ids and as an attribute."""
    rows = pl.read_csv(path, infer_schema=False).with_columns(
        station_id=name + pl.col("station_id")
    )
    if "lon" in rows.columns:
        rows = rows.with_columns(network=pl.lit(name))
    with tempfile.TemporaryDirectory() as folder:
        rows.write_csv(copy := Path(folder, "table.csv"))
        study.client.import_files(what, copy)


def _loaded(study, name, layers):
    """Import a daily network, and return the fields of a training on all its days."""
    folder = study.shared / "daily" / name
    _import(study, "stations", name, folder / "stations.csv")
    _import(study, "observations", name, folder / "readings.csv.gz")
    variables = [f"{name}_{Path(layer).name}" for layer in layers]
    for variable, layer in zip(variables, layers, strict=True):
        study.client.import_files("layers", folder / f"{layer}.nc", variable=variable)
    return {
        "stations": {"attributes": {"network": [name]}},
        "periods": days_of(folder / "readings.csv.gz"),
        "covariates": variables,
    }


@contextmanager
def _with_every_reading(study, request):
    """Rule all of the network's readings good, since the baselines score them all."""
    client, pollutant = study.client, request.get("pollutant", "pm25")
    (network,) = request["stations"]["attributes"]["network"] if "stations" in request else [None]
    days = expand(request["periods"])
    doubted = [
        {"station_id": station["id"], "period": f"{days[0]}..{days[-1]}", "pollutant": pollutant}
        for station in client.get("/v1/stations", limit=100_000)["features"]
        if station["properties"].get("network") == network
    ]
    for each in doubted:
        client.post("/v1/flags", **each, verdict="good")
    yield
    for each in doubted:
        client.delete("/v1/flags", **each)


def _row(label, every, kriging, checked):
    figures = f"{every['rmse']:.2f}", f"{every['idw']['rmse']:.2f}", kriging
    by_default = f"{checked['rmse']:.2f}", every["n"] - checked["n"], f"{checked['coverage']:.1%}"
    return [label, f"{every['n']:,}", *figures, *by_default]


def china_days(study):
    folds = {"fold_station": "9.99", "fold_block": "16.29"}
    request = {"periods": days_of(study.shared / "china/pm25_daily_2019.csv.gz")}
    request |= {"validation": list(map(by, folds)), "reuse": True}
    checked = study.train("days", **request)
    with _with_every_reading(study, request):
        every = study.train("days", **request, calibrate=False)
    held_out, rows, parts = study.held_out(checked), [], []
    for number, (name, kriging) in enumerate(folds.items()):
        scores = [each["validation"][number] for each in (every, checked)]
        rows.append(_row(f"`{name}`", scores[0], kriging, scores[1]))
        own = held_out.filter(validation=number)
        month = pl.col("period").cast(pl.String).str.to_date().dt.month()
        chosen = [month.is_in(months) for months in SEASONS.values()]
        chosen.append(pl.col("predicted") > pl.col("predicted").quantile(0.9))
        parts.append([f"`{name}`", *(f"{own.filter(c).select(INSIDE).item():.1%}" for c in chosen)])
    return section(
        "China by day",
        "RMSE on 2019's 351 days, with the nine covariates, none of which changes from day to day. "
        "Kriging is ordinary and exponential, with one variogram for all days. Its figures come "
        "with the data, and were not measured again.",
        "Kriging's figures score every reading, so `auto` and `idw` are given every reading too. "
        "By default the [quality checks](../data/quality.md) set a few extremes aside, and a "
        "version then reports the lower RMSE under *Checked*. The intervals are those of that "
        "version. The settings of `auto` were chosen on all the networks of this page together.",
        table(["Folds", *HEADERS], rows),
        "The same intervals, by season and in the highest tenth of the estimates:",
        table(["Folds", *SEASONS, "Highest tenth"], parts),
    )


def other_days(study):
    rows, beside_published = [], []
    for network in DAILY:
        request = _loaded(study, network.folder, network.layers) | {"pollutant": network.pollutant}
        train = partial(study.train, network.folder, **request, reuse=True)
        checked = train(validation=[by("fold")])
        with _with_every_reading(study, request):
            every = train(validation=[by("fold")], calibrate=False)
            if network.published:
                each = [{"scheme": "station", "folds": every["stations"]}]
                rmse = train(validation=each, calibrate=False)["validation"][0]["rmse"]
                beside_published.append([network.label, f"{rmse:.2f}", network.published])
        scores = [each["validation"][0] for each in (every, checked)]
        rows.append(_row(network.label, scores[0], network.kriging, scores[1]))
    return section(
        "Other daily networks",
        "PM10, in ten random folds of stations, with the same columns. Germany has 69 rural "
        "stations and no covariates (EEA AirBase, by way of gstat). Europe has 194 rural series "
        "and the EMEP model (by way of spcopula). Piemonte has 24 stations, with elevation, "
        "emissions and weather (Cameletti et al. 2013).",
        table(["Network", *HEADERS], rows),
        "The published figures leave one station out, and score every reading. They are from the "
        "vignettes of gstat and spcopula, as quoted with the data. We fit everything again for "
        "each station. In Europe, eleven sites have two series, and leaving one out keeps its "
        "twin, which flatters both figures.",
        table(["Leaving one station out", "`auto`", "Published"], beside_published),
    )


def clouds(study):
    layers = ["june_2004/cmaq_pm25", "june_2004/aod"]
    request = _loaded(study, "southeast_us", layers)
    cmaq, aod = request["covariates"]
    request["periods"] = [str(day) for day in expand(request["periods"]) if "2004-06" in str(day)]
    rows = []
    for label, names in {
        "None": [],
        "AOD": [aod],
        "CMAQ": [cmaq],
        "CMAQ and AOD": [cmaq, aod],
    }.items():
        own = request | {"covariates": names, "validation": [by("fold")]}
        (scores,) = study.train("clouds", **own, reuse=True)["validation"]
        errors = (f"{each['rmse']:.2f}" for each in (scores, scores["idw"]))
        rows.append([label, scores["n"], *errors, f"{scores['coverage']:.1%}"])
    return section(
        "Clouds, and one day in three",
        "PM2.5 in the south-eastern United States in June 2004 (US EPA and NASA, by way of "
        "ensembleDownscaleR). Most sites report one day in three, and MODIS AOD has no value for "
        "half of the readings. The rest give no firm evidence for a slope, so `auto` fits none.",
        table(["Covariates", "Readings", "`auto`", "`idw`", "In 90% interval"], rows),
    )


def small_networks(study):
    rasters = study.shared / "formats/rasters"
    satellite = rasters / "V5GL03.HybridPM25c_0p10.Global.202101-202112.nc"
    people = rasters / "gpw_v4_population_density_rev11_2020_15_min.tif"
    study.client.import_files("layers", satellite, variable="world_pm25", period="timeless")
    study.client.import_files("layers", people, variable="world_people", transform="log1p")
    rows, kinds = [], ["auto", "gp", "kriging"]
    for country in COUNTRIES:
        _import(study, "observations", country, path := study.shared / f"annual/{country}.csv")
        _import(study, "stations", country, path)
        years = pl.read_csv(path)["period"].unique().cast(pl.String).to_list()
        request = {"stations": {"attributes": {"network": [country]}}}
        request["covariates"] = ["world_pm25", "world_people"]
        scores = study.compare(kinds, years, [by("fold")], **request)
        figures = (f"{scores[kind][0]['rmse']:.2f}" for kind in [*kinds, "idw"])
        rows.append([country.title(), scores["auto"][0]["n"], *figures])
    return section(
        "Small annual networks",
        "RMSE in five folds of 2° blocks, with satellite PM2.5 (ACAG) and population (CIESIN) as "
        "covariates. The readings are from the WHO and the University of Exeter.",
        table(["Country", "Stations", *(f"`{kind}`" for kind in [*kinds, "idw"])], rows),
    )
