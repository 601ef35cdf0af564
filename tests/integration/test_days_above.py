import io

import numpy as np
import pytest
import rasterio

from tests import world
from tests.harness import csv, refused


def test_a_station_is_judged_by_the_standards_own_rules(loaded):
    days = (np.datetime64("2019-01-01") + np.arange(365)).astype(str)
    rising, kept = np.arange(1, 366) / 4, np.arange(365) % 7 != 0
    for station, part in (("S000", slice(None)), ("S001", kept)):
        content = csv(station_id=[station] * len(days[part]), period=days[part], pm25=rising[part])
        loaded.upload("/v1/observations/import", content)

    def judged(standard):
        return loaded.get("/v1/observations/days-above", period=2019, standard=standard)["items"]

    whole, gappy = judged("cn-2012-2")
    assert (whole["days_above"], whole["complies"]) == (65, False)
    assert whole["percentile"] == pytest.approx(np.percentile(rising, 95))
    assert (gappy["days"], gappy["complete"], gappy["percentile"]) == (312, False, None)
    # 40 CFR 50, Appendix N: the 8th highest of 351 to 366 days, and the 7th of 301 to 350.
    assert [each["percentile"] for each in judged("us-2024")] == [rising[-8], rising[kept][-7]]
    with refused(422, "no limit for a day"):
        judged("eu-2008")


def test_cells_are_counted_from_daily_maps(loaded, name):
    world.add_days(loaded, 365, stations=30)
    year = "2015-01-01..2015-12-31"
    loaded.post("/v1/grids", name="few", bounds=[102, 32, 106, 34], resolution=2)
    schemes = [{"scheme": "station", "folds": 2}]
    loaded.train(name, kind="idw", periods=[year], validation=schemes, calibrate=False)
    request = {"model": name, "grid": "few", "period": "2015", "standard": "cn-2012-1"}
    with refused(422, "First POST /v1/maps"):
        loaded.post("/v1/analyses/days-above", **request)

    loaded.post("/v1/maps", model=name, period=year, grid="few")
    result = loaded.post("/v1/analyses/days-above", **request)
    with rasterio.open(io.BytesIO(loaded.http.get(result["download"]).content)) as file:
        above, percentile, _, days = next(file.sample([(103, 33)]))
    series = loaded.get("/v1/predictions/series", model=name, lon=103, lat=33)["items"]
    values = np.array([step["pm25"] for step in series])
    assert (above, days) == ((values > 35).sum(), 365)
    assert percentile == pytest.approx(np.percentile(values, 95), rel=1e-5)
    assert result["validation"]["stations"] == 30
    assert "understate peaks" in result["warnings"][0]
