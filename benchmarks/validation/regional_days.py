"""Whether a region's intervals for days, their means and their changes hold a simulated truth."""

import numpy as np
import polars as pl

from benchmarks.validation.regional import LAYERS, load_island, region_weights
from benchmarks.validation.study import section, table
from hazegrid.cli.demos.simulated import GRID

SEEDS = range(20, 32)
DAYS, NOISE = 120, 0.05
EMPTY, USUAL = [9, 20, 21, 22, 40, 48, 49, 50], [4, 14, 27, 35, 44, 55]
FIGURES = ["mean", "area_share_above"]


def _train(study, seed):
    """Train on January to April, without the empty days. Return the island and its days."""
    island, year, kept = load_island(study, seed)
    days = [str(np.datetime64(f"{year}-01-01") + n) for n in range(DAYS)]
    lon, lat = island.stations[kept].T
    ids = [f"field-{seed}-simulated-{number:03}" for number in kept]
    offset, random = (
        island.readings[kept] / island.true_value(lon, lat),
        np.random.default_rng(seed),
    )
    values = {
        days[n]: island.true_day(lon, lat, n) * offset * random.lognormal(0, NOISE, len(kept))
        for n in range(DAYS)
        if n not in EMPTY
    }
    items = [
        {"station_id": station, "period": day, "pm25": round(value, 1)}
        for day, own in values.items()
        for station, value in zip(ids, own.tolist(), strict=True)
    ]
    study.client.post("/v1/observations", items=items)
    covariates = [f"simulated_{layer}" for layer in LAYERS]
    study.train(f"days-{seed}", periods=[f"{days[0]}..{days[-1]}"], covariates=covariates)
    return island, days


def _trial(study, seed):
    """Yield for each kind of estimate, region and figure whether its interval held."""
    island, days = _train(study, seed)
    name, weights = f"simulated-{seed}", region_weights(study, island, seed)
    truth = {day: island.true_day(*GRID.centres(), n) for n, day in enumerate(days)}
    months = sorted({day[:7] for day in days})
    truth |= {m: np.mean([truth[day] for day in days if day[:7] == m], axis=0) for m in months}
    limit = round(np.median(truth[months[0]][weights[0] > 0]))
    maps = {}
    for periods in (f"{days[0]}..{days[-1]}", f"{months[0]}..{months[-1]}"):
        maps |= study.job("/v1/maps", model=f"days-{seed}", period=periods, grid=name)["maps"]

    def true_figures(period):
        fields = truth[period], truth[period] > limit
        return np.array([[np.average(each, weights=w) for each in fields] for w in weights])

    def regions(period, what, **query):
        path = f"/v1/maps/{maps[period]}/{what}"
        answer = study.client.get(path, threshold=limit, regions=name, **query)
        return [answer["total"], *answer["regions"]]

    def rows(label, intervals, true):
        for (region, figure), value in np.ndenumerate(true):
            low, high = intervals[region][figure]
            held = bool(low - 1e-9 <= value <= high + 1e-9)
            yield {"label": label, "figure": FIGURES[figure], "held": held, "width": high - low}

    usual, empty = ([days[n] for n in each] for each in (USUAL, EMPTY))
    singles = {"A day": usual, "An empty day": empty, "A month": months[2:]}
    for label, periods in (singles | {"A month with empty days": months[:2]}).items():
        for period in periods:
            own = [[r[f"{f}_interval"] for f in FIGURES] for r in regions(period, "exceedance")]
            yield from rows(label, own, true_figures(period))
    compared = {
        "Day to day": zip(usual[:3], usual[3:], strict=True),
        "Month to month": [months[2:]],
        "Month to month, with empty days": [months[:2], months[::2], months[1::2]],
    }
    for label, pairs in compared.items():
        for before, after in pairs:
            changes = regions(before, "change", to=maps[after])
            own = [[r[f"{f}_expected"]["interval"] for f in FIGURES] for r in changes]
            yield from rows(label, own, true_figures(after) - true_figures(before))


def coverage_over_days(study):
    results = pl.DataFrame([row for seed in SEEDS for row in _trial(study, seed)])
    rows = []
    for (label,), own in results.group_by("label", maintain_order=True):
        mean, share = (own.filter(figure=figure) for figure in FIGURES)
        figures = [f"{mean['held'].mean():.0%}", f"{mean['width'].mean():.1f}"]
        figures += [f"{share['held'].mean():.0%}", f"{share['width'].mean():.0%}"]
        rows.append([label, mean.height, *figures])
    return section(
        "Regional intervals of days, months and changes, on simulated fields",
        f"The same for `auto` by day, on {len(SEEDS)} more islands and their quarters. Simulated "
        "weather drifts across each from January to April. January and February each have a gap "
        "of one day and one of three. The last three rows are changes. The cases of one "
        "island share their errors, so a figure here is good to about five points.",
        table(["Estimate", "Cases", "Mean: held", "Width", "Share above: held", "Width"], rows),
    )
