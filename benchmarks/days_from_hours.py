"""Days from a model of hours at held-out monitors, beside a model of days.

`python -m benchmarks.days_from_hours` prints the table in docs/reference/validation.md.
"""

import io
import sys
import tempfile
from pathlib import Path

import polars as pl

from hazegrid.science.time.periods import expand
from tests.harness import SHARED, Api
from tests.in_process import InProcess

SMOKE, BEIJING = SHARED / "episodes/northwest_2015", SHARED / "forecasts/beijing"
# The folder, the pollutant, the days of the training, and the days that are scored.
CASES = {
    "Smoke, trained on a clean week": (
        SMOKE,
        "pm25",
        "2015-07-25..2015-07-31",
        "2015-08-18..2015-08-31",
    ),
    "Smoke, trained on it": (SMOKE, "pm25", "2015-08-20..2015-08-27", "2015-08-20..2015-08-27"),
    "Beijing, PM2.5": (BEIJING, "pm25", "2016-05-01..2016-05-14", "2016-05-15..2016-06-13"),
    "Beijing, ozone": (BEIJING, "o3", "2016-05-01..2016-05-14", "2016-05-15..2016-06-13"),
}
VALIDATION = [{"scheme": "station", "folds": 3}, {"scheme": "block", "folds": 3}]


def errors(
    service: Api, name: str, places: pl.DataFrame, pollutant: str, days: str
) -> pl.DataFrame:
    """Return the estimates at some monitors, beside their own days."""
    tables = []
    for day in map(str, expand([days])):
        asked = {"model": name, "period": day, "points": places["lon", "lat"].rows()}
        found = service.post("/v1/predictions/points", **asked)
        items = service.get("/v1/observations", period=day, pollutant=pollutant)["items"]
        read = {each["station_id"]: each[pollutant] for each in items if not each["flag"]}
        columns = {"estimate": found[pollutant], "lower": found["lower"], "upper": found["upper"]}
        columns["read"] = [read.get(each) for each in places["station_id"]]
        tables.append(pl.DataFrame(columns, dict.fromkeys(columns, float)))
    return pl.concat(tables).drop_nulls(["estimate", "read"])


def score(service: Api, case: str) -> None:
    """Print a row for the model of hours, and one for that of days."""
    folder, pollutant, trained, scored = CASES[case]
    stations = pl.read_csv(folder / "stations.csv")
    fold = pl.col("fold") if "fold" in stations else pl.int_range(pl.len()) % 4
    first, last = trained.split("..")
    offset = "-07:00" if folder == SMOKE else "+08:00"
    folds, validation = (1, VALIDATION) if folder == SMOKE else (2, VALIDATION[:1])
    for length, periods in (
        ("hours", f"{first}T00:00{offset}..{last}T23:00{offset}"),
        ("days", trained),
    ):
        tables = []
        for number in range(folds):
            held_out = stations.filter(fold == number)
            request = {
                "pollutant": pollutant,
                "validation": validation,
                "stations": {"exclude": list(held_out["station_id"])},
            }
            version = service.train(name := f"{pollutant}-{length}", periods=[periods], **request)
            tables.append(
                errors(service, f"{name}@{version['version']}", held_out, pollutant, scored)
            )
        rows, error = pl.concat(tables), pl.col("estimate") - pl.col("read")
        figures = rows.select(
            rmse=(error**2).mean().sqrt(),
            bias=error.mean(),
            coverage=pl.col("read").is_between("lower", "upper").mean() * 100,
            width=(pl.col("upper") - pl.col("lower")).mean(),
        ).row(0)
        cells = ("-" if each is None else f"{each:.1f}" for each in figures)
        print("|", " | ".join([case, length, str(rows.height), *cells]), "|", flush=True)


def main() -> None:
    """Score the cases of one data set, or of both."""
    for folder in (SMOKE, BEIJING):
        if sys.argv[1:] and folder.name not in sys.argv:
            continue
        with tempfile.TemporaryDirectory() as home, InProcess(Path(home)) as service:
            rows = pl.read_csv(folder / "readings.csv.gz", infer_schema=False)
            rows = rows.filter(pl.col("time").str.contains("^2016-0[456]|Z$"))
            rows.write_csv(content := io.BytesIO())
            service.upload("/v1/stations/import", folder / "stations.csv")
            service.upload("/v1/observations/import", content.getvalue())
            for case in (name for name, each in CASES.items() if each[0] == folder):
                score(service, case)


if __name__ == "__main__":
    main()
