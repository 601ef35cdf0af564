"""What a raster's time steps stand for: forecasts, instants, means and amounts."""

import numpy as np
import pytest
import rasterio.shutil
from rasterio import MemoryFile

from tests.harness import geotiff, refused
from tests.raster_files import FAULTS, LON_LAT, netcdf, passed_over, series, uniform, value

RAIN = np.random.default_rng(0).gamma(0.3, 1e-3, 72)
"""Metres in each hour, from the one that ends at 01:00 on 1 January."""
RUNNING = RAIN.reshape(3, 24).cumsum(axis=1).ravel()
HOURS = np.arange(1, 73)
ACCUMULATED = {"units": "m", "GRIB_stepType": "accum"}


def forecast(name, values, starts, leads, **about):
    """With the names that cfgrib gives, but without a valid time."""
    return netcdf(
        LON_LAT
        | {
            "time": (("time",), starts, {"units": "hours since 2024-01-01"}),
            "step": (("step",), leads, {"units": "hours"}),
            name: (("time", "step", "lat", "lon"), uniform(values), about),
        }
    )


def test_of_overlapping_forecasts_the_shortest_lead_counts(service):
    content = forecast("v", [[1, 3, 50, 50], [5, 7, 9, 11]], [0, 24], [0, 12, 24, 36])
    layer = service.layer("x", content, timezone="UTC")
    assert [value(service, day) for day in layer["periods"]] == [2, 6, 10]
    assert list(passed_over(layer).values()) == [2]


@pytest.mark.parametrize("stored", [RAIN, RUNNING], ids=["ERA5", "ERA5-Land"])
@pytest.mark.parametrize(("zone", "first"), [("UTC", 24), ("Asia/Shanghai", 16)])
def test_hourly_rain_adds_up_to_local_days(service, stored, zone, first):
    files = [series("tp", stored[n::2], HOURS[n::2], **ACCUMULATED) for n in (0, 1)]
    service.layer("x", files, unit="mm", timezone=zone)
    assert value(service, "2024-01-02") == pytest.approx(1000 * RAIN[first:][:24].sum(), 1e-4)
    assert service.get("/v1/layers/x")["aggregate"] == "sum"


def test_a_step_across_local_midnight_is_shared_between_its_days(service):
    content = series("tp", RUNNING[2::3], HOURS[2::3], units="m")
    service.layer("x", content, unit="mm", timezone="Asia/Shanghai")
    right = RAIN[15:18].sum() * 2 / 3 + RAIN[18:39].sum() + RAIN[39:42].sum() / 3
    assert value(service, "2024-01-02") == pytest.approx(1000 * right, 1e-4)


def test_a_forecasts_rain_adds_up_from_its_start(service):
    content = forecast(
        "tp", [[0, 0.001, 0.003, 0.006, 0.010, 0.015, 0.021]], [0], range(0, 73, 12), **ACCUMULATED
    )
    layer = service.layer("x", content, unit="mm", timezone="UTC")
    assert [value(service, day) for day in layer["periods"]] == pytest.approx([3, 7, 11])


def test_sunlight_in_joules_becomes_watts(service):
    hourly = 3600 * 400 * np.clip(np.sin((HOURS - 6.5) / 12 * np.pi), 0, None)
    for stored in (hourly, hourly.reshape(3, 24).cumsum(axis=1).ravel()):
        content = series("ssrd", stored, HOURS, units="J m**-2")
        service.layer("x", content, unit="W m-2", timezone="UTC")
        assert value(service, "2024-01-02") == pytest.approx(hourly.mean() / 3600, 1e-5)


def test_amounts_that_the_file_does_not_explain(service):
    midnights = series("tp", [0.002, 0.005], [24, 48], **ACCUMULATED)
    every_sixth = series("tp", RAIN[5::6], HOURS[5::6], **ACCUMULATED)
    evaporation = series("e", -RUNNING, HOURS, units="m of water equivalent")
    for content, cause, remedy, right in (
        (midnights, "daily step", {"step_type": "running_total"}, 5),
        (every_sixth, "6 hours apart", {"source_unit": "m h-1"}, 24e3 * RAIN[29:48:6].mean()),
        (every_sixth, "6 hours apart", {"step_type": "total"}, 1e3 * RAIN[29:48:6].sum()),
        (evaporation, "do not show", {"step_type": "running_total"}, -1e3 * RUNNING[47]),
    ):
        with refused(422, cause):
            service.layer("x", content, unit="mm", timezone="UTC")
        service.layer("x", content, unit="mm", timezone="UTC", **remedy)
        assert value(service, "2024-01-02") == pytest.approx(right, 1e-4)
        service.delete("/v1/layers/x")
    with refused(422, "a few hours at most"):
        service.layer("x", series("tp", [0.001], [12], units="m"), period="2024-01")
    with refused(422, "A single step of tp"):
        service.layer("x", series("tp", [0.001], [0], units="m"), period="2024-01-01")


def test_cf_sums_over_hours(service):
    about = {"units": "kg m-2", "cell_methods": "time: sum"}
    content = series("pr", [1, 2, 3, 4], [6, 12, 18, 24], np.c_[0:24:6, 6:30:6], **about)
    service.layer("x", content, unit="mm", timezone="UTC")
    assert value(service, "2024-01-01") == pytest.approx(10)
    with refused(422, "6 hours, which cannot stand for 2024-01-01"):
        service.layer("x", series("pr", [1], [6], [[0, 6]], **about), period="2024-01-01")


def test_one_instant_a_month_is_no_mean(service):
    content = series("t2m", [280, 281], [12, 31 * 24 + 12], units="K", GRIB_stepType="instant")
    with refused(422, "cannot stand for a month"):
        service.layer("x", content)
    assert service.layer("x", content, step_type="mean")["periods"] == ["2024-01", "2024-02"]


def test_the_file_says_how_long_its_steps_are(service):
    januaries = series("t2m", [280, 281], [0, 366 * 24], GRIB_stepType="avgua")
    assert service.layer("a", januaries)["periods"] == ["2024-01", "2025-01"]
    stamped_at_its_end = series("v", [1], [31 * 24], [[0, 31 * 24]])
    assert service.layer("b", stamped_at_its_end)["periods"] == ["2024-01"]
    firsts = 24 * np.cumsum([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])
    normals = series("v", range(12), firsts, np.c_[firsts, firsts + 29 * 8766])
    assert service.layer("c", normals)["periods"][-1] == "month-12"


def test_other_ways_to_write_time(service):
    def content(name, numbers, **about):
        variable = (name, "lat", "lon"), uniform(np.arange(len(numbers))), {}
        return netcdf(LON_LAT | {name: ((name,), numbers, about), "v": variable})

    for file in (
        content("date", [20240101, 20240201]),
        content("time", [20240115.5, 20240215.5], units="day as %Y%m%d.%f"),
        content("time", [0.5, 1.5], units="months since 2024-01-01"),
        content("time", [15, 45], units="days since 2024-01-01", calendar="360_day"),
        content("time", [0, 31], units="days since 2023-12-31 20:00:00 -06:00"),
    ):
        assert service.layer("x", file)["periods"] == ["2024-01", "2024-02"]
    with refused(422, "2 steps of time have no dates"):
        service.layer("x", content("time", [0, 1]))
    with refused(422, "does not give real dates"):
        service.layer("x", content("time", [0, 1], units="days since launch"))
    assert (
        len(service.layer("y", content("month", range(1, 13)), climatology=True)["periods"]) == 12
    )


def test_a_time_twice(service):
    first = series("v", [1, 2], [0, 24])
    assert passed_over(service.layer("x", [first, first])) == {"repeated steps": 2}
    with refused(422, "several steps for 2024-01-02 00:00 with different values"):
        service.layer("x", [first, series("v", [3, 4], [24, 48])])


def test_messages_name_the_true_cause(service):
    with refused(422, "No day in UTC has 75% of its steps"):
        service.layer("x", series("v", [1, 2], [0, 1]), timezone="UTC")
    with refused(422, "no level 50. Give `level` as one of: 0"):
        service.layer("x", FAULTS / "cams_europe.nc", timezone="UTC", level=50)


def test_a_mean_rate_of_era5_belongs_to_the_hour_before_its_stamp(service):
    content = series("avg_tprate", RAIN / 3.6, HOURS, units="kg m**-2 s**-1", GRIB_stepType="avg")
    service.layer("x", content, unit="mm", timezone="UTC")
    assert value(service, "2024-01-02") == pytest.approx(1000 * RAIN[24:48].sum(), 1e-4)


def test_totals_do_not_join_layers_that_are_means(service):
    service.layer("x", geotiff([[1]]), period="2023", unit="mm")
    with refused(409, "other layers of x are not summed"):
        service.layer("x", series("tp", RAIN, HOURS, units="m"), unit="mm", timezone="UTC")


def grib(values, template, numbers, size=1):
    """One GRIB 2 message of a forecast that starts on 1 January 2024."""
    options = {"PDS_PDTN": template, "PDS_TEMPLATE_ASSEMBLED_VALUES": numbers, "DISCIPLINE": 0}
    options |= {
        "IDS": "CENTER=7 SUBCENTER=0 MASTER_TABLE=2 SIGNF_REF_TIME=1 REF_TIME=2024-01-01T00:00:00Z"
    }
    with MemoryFile(geotiff(values, size=size)) as source, MemoryFile(ext="grb2") as target:
        rasterio.shutil.copy(
            source.name, target.name, driver="GRIB", DATA_ENCODING="IEEE_FLOATING_POINT", **options
        )
        return target.read()


def test_grib_totals_that_start_again_every_six_hours(service):
    """As in NOAA's GFS: 0-3 h, 0-6 h, 6-9 h, 6-12 h and so on."""
    messages = b""
    for end in range(3, 25, 3):
        start, until = (end - 1) // 6 * 6, f"2024 1 {1 + end // 24} {end % 24} 0 0"
        numbers = f"1 8 2 0 96 0 0 1 {start} 1 0 0 255 0 0 {until} 1 0 1 2 1 {end - start} 255 0"
        messages += grib(uniform(1000 * RAIN[start:end].sum()), 8, numbers)
    service.layer("x", b"heading\r\r\n" + messages, unit="mm", timezone="UTC")
    assert value(service, "2024-01-01") == pytest.approx(1000 * RAIN[:24].sum(), 1e-4)


def test_grib_species_and_grids_are_kept_apart(service):
    def species(code, kilograms, size=1):
        return grib(uniform(kilograms), 40, f"20 0 {code} 2 0 99 0 0 1 0 1 0 0 255 0 0", size)

    content = species(40008, 3e-8) + species(40009, 2e-8) + species(5, 1e-8, size=2)
    fields = {"unit": "ug m-3", "period": "2024-01-01"}
    with refused(422, "one of: MASSDEN_40008, MASSDEN_40009, MASSDEN_5"):
        service.layer("x", content, **fields)
    assert service.layer("x", content, source="MASSDEN_40009", **fields)["max"] == pytest.approx(20)
    with refused(422, "several grids"):
        service.layer("x", content, source="MASSDEN_5", **fields)
