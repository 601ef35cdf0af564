"""A long table is read in parts, and gives what it gives as a whole."""

import numpy as np
import polars as pl
import pytest

from hazegrid.readers.tables import parts, sheets
from hazegrid.workflows.ingest.network.store_readings import ReadingStore
from tests import world
from tests.harness import refused

IMPORT, IDS = "/v1/observations/import", world.IDS[:30]
STORED = "SELECT * FROM hourly_readings ORDER BY station, pollutant, instant"
# The clocks go back in Berlin, so 02:00 comes twice.
TIMES = [f"27/10/2019 {hour:02}:00" for hour in (0, 1, 2, *range(2, 24))]


def rows(**more):
    table = pl.DataFrame({"time": TIMES})
    for name, values in ({"station_id": IDS} | more).items():
        table = table.join(pl.DataFrame({name: values}), how="cross", maintain_order="left_right")
    return table.with_columns(pm25=np.random.default_rng(0).uniform(5, 90, table.height).round(1))


def with_repeats():
    table = rows(POC=[1, 2])
    corrected = table.tail(70).with_columns(pl.col("pm25") + 1)
    return pl.concat([table, corrected]).write_csv() + "Total,,,5\n"


def wide(table):
    numbered = table.with_columns(row=pl.int_range(pl.len()) // len(IDS))
    return numbered.pivot("station_id", index=["row", "time"], values="pm25").drop("row")


def cnemc():
    table = wide(rows()).drop("time").head(24)
    when = {"date": 20191027, "hour": pl.int_range(24)}
    kinds = (table.select(**when, type=pl.lit(kind)).hstack(table) for kind in ("PM2.5", "AQI"))
    return pl.concat(kinds).write_csv()


def one_pollutant_a_station():
    """The request's unit is for CO alone, even in a part that has only NO2."""
    is_co = pl.col("station_id") == IDS[0]
    table = rows().with_columns(
        parameter=pl.when(is_co).then(pl.lit("co")).otherwise(pl.lit("no2")),
        unit=pl.when(~is_co).then(pl.lit("ug/m3")),
        value=pl.when(is_co).then(0.5).otherwise("pm25"),
    )
    return table.drop("pm25").write_csv()


TABLES = {
    "repeats": (with_repeats, {}),
    "wide": (lambda: wide(rows()).with_columns(notes=pl.lit("calm")).write_csv(), {}),
    "cnemc": (cnemc, {"timezone": "Asia/Shanghai"}),
    "pollutants": (one_pollutant_a_station, {"unit": "mg/m3"}),
}


@pytest.fixture
def shrink(monkeypatch):
    """Make parts small, and return the sizes of what is then stored at once."""

    def shrink():
        sizes, store = [], ReadingStore.store
        monkeypatch.setattr(parts, "PART_CELLS", 600)
        monkeypatch.setattr(sheets, "_LONGEST_LINE", 2000)
        monkeypatch.setattr(
            ReadingStore, "store", lambda *own: sizes.append(own[2].height) or store(*own)
        )
        return sizes

    return shrink


def outcome(report):
    reasons = {each["reason"]: each["count"] for each in report["reasons"]}
    understood = {name: report["understood"][name] for name in ("files", "stations", "first")}
    return report["inserted"], reasons, report["passed_over"], understood


@pytest.mark.parametrize("name", TABLES)
def test_parts_give_what_the_whole_gives(loaded, shrink, name):
    make, fields = TABLES[name]
    content, fields = make().encode(), {"timezone": "Europe/Berlin"} | fields
    whole, stored = loaded.upload(IMPORT, content, **fields), loaded.sql(STORED)
    sizes = shrink()
    assert loaded.upload(IMPORT, content, **fields)["unchanged"] == len(stored) >= 720
    assert max(sizes) < len(stored) / 2
    loaded.sql("DELETE FROM hourly_readings")
    assert outcome(loaded.upload(IMPORT, content, **fields)) == outcome(whole)
    assert loaded.sql(STORED) == stored


@pytest.mark.parametrize("fault", ["27/10/2019 05:00,S029,high", "27/10/2019 05:00,S029,1,2"])
def test_a_fault_in_any_part_names_its_line_and_nothing_is_stored(loaded, shrink, fault):
    shrink()
    with refused(422, "Line 752"):
        loaded.upload(IMPORT, f"{rows().write_csv()}{fault}\n".encode(), timezone="Europe/Berlin")
    assert loaded.sql(STORED) == []
