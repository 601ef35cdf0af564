"""The default model in real smoke, and over years in which the network changes."""

import io

import numpy as np
import polars as pl

from benchmarks.validation.study import section, table
from hazegrid.science.geo.earth import distance_km
from tests import fire_season
from tests.fire_season import CLEAN, SMOKE
from tests.harness import Api

_CENTRE, _RADIUS_KM, _FALL = (115.5, 37.0), 350, 0.55
_YEARS = range(2021, 2026)


class _Service(Api):
    def __init__(self, study):
        self.http = study.client.http


def smoke(study):
    service, rows = fire_season.load(_Service(study)), []
    cases = {
        "`auto`, trained on the clean week": {},
        "`auto`, trained on the smoke": {"trained": SMOKE},
        "`idw`": {"kind": "idw"},
    }
    for length in SMOKE:
        for number, (label, request) in enumerate(cases.items()):
            s = fire_season.scores(
                fire_season.held_out(service, f"{length}-{number}", length, **request)
            )
            figures = [f"{s['rmse']:.1f}", f"{s['bias']:+.0%}", f"{s['caught']:.0%}"]
            shares = (f"{s[name]:.1%}" for name in ("below", "above", "highest_tenth"))
            rows.append([f"{length.title()}s", label, *figures, f"{s['success']:.2f}", *shares])
    service.train("clean", periods=[CLEAN["hour"]], validation=[])
    indexes = fire_season.in_hazardous_hours(service, "clean")
    headers = ["Of", "Model", "RMSE", "Bias", "Hit rate", "CSI", "Below", "Above", "Highest tenth"]
    return section(
        "Wildfire smoke",
        "PM2.5 at 142 monitors in Washington, Oregon and Idaho in 2015 (AirNow, WRCC and AIRSIS, "
        "prepared by Mazama Science and the US Forest Service). The clean week is 24 to 30 July. "
        "The hours are those of 21 to 27 August, and the days those of 11 to 30 August. Each "
        "reading is estimated by a version that never knew its station, in five random folds, and "
        "every reading is scored. The hit rate and the critical success index (CSI) are for 55.5 "
        "µg/m³. The last columns give the readings below and above the 90% intervals, and those "
        "inside them in the highest tenth of the estimates. The settings for air beyond the "
        "trained range were chosen on this season, together with episodes in California, China and "
        "Germany.",
        table(headers, rows),
        f"A monitor's own NowCast was Hazardous in {len(indexes)} hours. At its place, the alias "
        f"of the clean week's version gave Very Unhealthy or worse in {(indexes > 200).mean():.1%} "
        f"of them, and Hazardous in {(indexes > 300).mean():.1%}.",
    )


def _changes(study, name, stations, years, train):
    """Each station's estimated change: by one version of all the years, and by one for each."""
    first, last = str(years[0]), str(years[-1])
    one, *each = (
        f"{name}@{train(periods)['version']}" for periods in ([first, last], [first], [last])
    )
    asked = [
        study.client.get("/v1/predictions/change", model=one, period=first, to=last, lon=x, lat=y)
        for x, y in stations.select("lon", "lat").rows()
    ]
    points = stations.select("lon", "lat").rows()
    before, after = (
        np.array(
            study.client.post("/v1/predictions/points", model=m, period=p, points=points)["pm25"]
        )
        for m, p in zip(each, (first, last), strict=True)
    )
    by_one = pl.DataFrame(asked, dict.fromkeys(["change", "lower", "upper"], pl.Float64))
    return stations.hstack(by_one).with_columns(by_each=after - before)


def _row(label, rows):
    means = rows.select(pl.mean("observed", "change", "by_each")).row(0)
    errors = (
        ((rows[name] - rows["observed"]) ** 2).mean() ** 0.5 for name in ("change", "by_each")
    )
    held = rows.select(pl.col("observed").is_between("lower", "upper").mean()).item()
    return [label, rows.height, *(f"{each:.1f}" for each in (*means, *errors)), f"{held:.0%}"]


def _simulated_years(study, closing):
    """Copies of 2019 at a third of the eastern sites, with a trend; and the held-out changes."""
    random, china = np.random.default_rng(0), study.shared / "china"
    days = pl.read_csv(china / "pm25_daily_2019.csv.gz").filter(pl.len().over("station_id") > 330)
    sites = pl.read_csv(china / "stations.csv").join(days, on="station_id", how="semi")
    sites = sites.filter(pl.col("lon") > 103).sort("station_id").gather_every(2)
    km, draws = distance_km(sites["lon"], sites["lat"], *_CENTRE), random.random((3, sites.height))
    sites = sites.select("station_id", "lon", "lat").with_columns(
        share=np.exp(-((np.asarray(km) / _RADIUS_KM) ** 4)),
        is_held=draws[0] < 0.2,
        opens=np.where(draws[1] < 2 / 3, _YEARS[3], 0),
        closes=np.where((draws[1] >= 2 / 3) & (draws[2] < 0.6 * closing), _YEARS[4], 9999),
    )
    rows = days.join(sites, on="station_id").join(pl.DataFrame({"year": _YEARS}), how="cross")
    fall = _FALL * pl.col("share") * (pl.col("year") - _YEARS[0]) / (len(_YEARS) - 1)
    rows = rows.sort("station_id", "year", "period").with_columns(
        station_id=f"{closing}-" + pl.col("station_id"),
        period=pl.col("year").cast(pl.String) + pl.col("period").str.slice(4),
        pm25=(pl.col("pm25") * (1 - fall) * random.lognormal(0, 0.05, rows.height)).round(2),
    )
    given = rows.filter(~pl.col("is_held"), pl.col("year").is_between("opens", "closes", "left"))
    given.select("station_id", "lon", "lat", "period", "pm25").write_csv(content := io.BytesIO())
    _Service(study).upload("/v1/observations/import", content.getvalue())
    first, last = (pl.col("pm25").filter(year=_YEARS[end]).mean() for end in (0, -1))
    held = rows.filter("is_held").group_by("station_id", "lon", "lat", "share", maintain_order=True)
    return given["station_id"].unique().to_list(), held.agg(observed=last - first)


def changing_networks(study):
    folds, rows = [{"scheme": scheme, "folds": 3} for scheme in ("station", "block")], []
    annual = pl.read_csv(study.shared / "china/pm25_annual.csv").pivot("period", index="station_id")
    sites = pl.read_csv(study.shared / "china/stations.csv").filter(pl.col("fold_station") <= 2)
    held = sites.join(annual, on="station_id").with_columns(
        observed=pl.col("2016") - pl.col("2014")
    )

    def on_years(years):
        request = {"stations": {"exclude": sites["station_id"].to_list()}, "validation": folds}
        return study.train("years", periods=[f"{years[0]}..{years[-1]}"], **request)

    found = _changes(study, "years", held.drop_nulls("observed"), [2014, 2016], on_years)
    rows.append(_row("Real, 2014 to 2016", found))
    for closing, label in enumerate(["Simulated, opening", "Simulated, closing too"]):
        ids, held = _simulated_years(study, closing)

        def on_days(years, ids=ids, name=f"days-{closing}"):
            periods = [f"{years[0]}-01-01..{years[-1]}-12-31"]
            request = {"stations": {"ids": ids}, "validation": folds, "covariates": []}
            return study.train(name, periods=periods, **request)

        found = _changes(study, f"days-{closing}", held, _YEARS, on_days)
        rows.append(_row(f"{label}: the region", found.filter(pl.col("share") > 0.7)))
        rows.append(_row(f"{label}: elsewhere", found.filter(pl.col("share") < 0.05)))
    headers = ["Case", "Stations", "True", "One version", "One a year"]
    return section(
        "A network that changes",
        "The change from the first year to the last, at stations that no version was trained on: "
        "by one version of all the years, and by a version for each year. China's real annual "
        "network grew from 477 sites to 1,280 in 2015. The simulated cases repeat 2019's days for "
        "five years at half of the eastern sites, while one region's air improves by 55%. Two "
        "thirds of the stations open in the fourth year. In the last case, 60% of the others close "
        "a year later. The last column is for the one version's 90% intervals of the change.",
        table([*headers, "RMSE, one version", "RMSE, one a year", "Held"], rows),
    )
