"""What low-cost sensors and proxies add, on the real networks of ../shared.

    python -m benchmarks.sensors

It runs a service of its own under build/, and rewrites its tables in docs/reference/validation.md.
"""

import shutil

import polars as pl

from benchmarks.validation.study import publish, table
from tests import fire_season
from tests import sensor_networks as networks
from tests.harness import ROOT, Service

HEADERS = [
    "Readings of held-out monitors",
    "Monitors alone",
    "With sensors or proxies",
    "Change",
    "In the 90% intervals",
]
CLEAN, SMOKE = "2020-08-01..2020-08-15", "2020-08-16..2020-10-22"


def _row(what, alone, fused, held):
    return [what, f"{alone:.3g}", f"{fused:.3g}", f"{fused / alone - 1:+.0%}", f"{held:.1%}"]


def _of_rows(what, alone, fused):
    return _row(what, networks.scores(alone)[0], *networks.scores(fused))


def _set_aside(service, model, what):
    items = service.get(f"/v1/models/{model}/versions/1/sensors", limit=100_000)["items"]
    aside, count = (sum(each[name] for each in items) for name in ("set_aside", "readings"))
    return [what, f"{count:,}", f"{aside / count:.2%}"]


def california(service, aside):
    stations = networks.load(service, "california")
    alone, fused = (networks.california(service, stations, each) for each in (False, True))
    yield _of_rows("California by day, all 34", alone, fused)
    yield _of_rows("The 28 with a sensor within 10 km", alone.filter("near"), fused.filter("near"))
    later = (networks.california(service, stations, each, CLEAN, SMOKE) for each in (False, True))
    yield _of_rows("All 34 in the fires, trained on the 15 days before", *later)
    service.train("fires", periods=[networks.FIRES], stations={"low_cost": True}, validation=[])
    aside.append(_set_aside(service, "fires", "California's sensors"))


def antwerp(service, aside):
    networks.load(service, "antwerp")
    request = {"stations": {"low_cost": True}, "validation": [{"scheme": "station"}]}
    scores = service.train("antwerp", periods=[networks.ANTWERP], **request)["validation"][0]
    alone, apart = scores["monitors_alone"]["rmse"], scores["without_colocated"]
    yield _row("Antwerp by the hour, faults left in", alone, scores["rmse"], scores["coverage"])
    yield _row(
        "The same, without the sensors at the monitor", alone, apart["rmse"], apart["coverage"]
    )
    aside.append(_set_aside(service, "antwerp", "Antwerp's sensors, four of which have faults"))


def china(service, aside):
    places, readings = networks.load_china(service)
    service.train("alone", periods=[networks.WINTER], validation=[])
    service.train("proxies", periods=[networks.WINTER], validation=[], proxies=["pm10"])
    rows = (
        networks.estimated(service, m, networks.WINTER, places, readings)
        for m in ("alone", "proxies")
    )
    yield _of_rows("China by day: PM2.5 at 170 stations, PM10 at 767 more", *rows)
    aside.append(_set_aside(service, "proxies", "China's PM10 monitors"))


def sound_instruments(service, aside):
    """Every second real monitor in the smoke of 2015 is declared a sensor. None is faulty."""
    stations = fire_season.stations().with_columns(low_cost=pl.int_range(pl.len()) % 2 == 1)
    service.upload("/v1/stations/import", stations.write_csv().encode())
    service.upload("/v1/observations/import", fire_season.FOLDER / "readings.csv.gz")
    request = {"stations": {"low_cost": True}, "validation": [{"scheme": "station"}]}
    scores = service.train("smoke", periods=[fire_season.SMOKE["hour"]], **request)["validation"][0]
    what = "Smoke by the hour, with half of 142 monitors as sensors"
    yield _row(what, scores["monitors_alone"]["rmse"], scores["rmse"], scores["coverage"])
    aside.append(_set_aside(service, "smoke", "Monitors in the smoke of 2015, taken as sensors"))


def denver(service):
    stations = networks.load(service, "denver", timezone=networks.DENVER_CLOCK)
    for what, left_out in (
        ("The two later sensors, by the three earlier monitors", ["FEM_CAMP", "FEM_I25_Denver"]),
        ("The same, each by the other four monitors", ["FEM_CAMP"]),
    ):
        rows = networks.denver(service, stations, left_out)
        if len(left_out) == 1:
            rows = pl.concat([rows, networks.denver(service, stations, ["FEM_I25_Denver"])])
        errors = rows.select(((pl.col("reported", "pm25") - pl.col("observed")) ** 2).mean().sqrt())
        yield [what, *(f"{each:.2f}" for each in errors.row(0))]


def main():
    shutil.rmtree(home := ROOT / "build/sensors", ignore_errors=True)
    home.parent.mkdir(exist_ok=True)
    scores, aside = [], []
    with Service(home) as service:
        for network in (california, antwerp, china, sound_instruments):
            scores += network(service, aside)
            service.empty()
        corrected = list(denver(service))
    tables = {
        "sensors": table(HEADERS, scores),
        "denver": table(["Denver's sensors", "As reported", "Corrected"], corrected),
        "aside": table(["Instruments", "Readings", "Set aside"], aside),
    }
    publish(ROOT / "docs/reference/validation.md", tables)


if __name__ == "__main__":
    main()
