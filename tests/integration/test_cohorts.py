import numpy as np
import polars as pl
import pytest

from tests import world
from tests.harness import csv, refused, until

PATH = "/v1/predictions/cohort"


def exposure(service, model, content, **fields):
    result = service.upload(PATH, content, model=model, **fields)
    return pl.read_csv(service.http.get(result["download"]).raise_for_status().content)


@pytest.fixture
def yearly(loaded, name):
    world.add_readings(loaded, 2016, world.pm25(0.5))
    loaded.train(name, kind="idw", periods=["2015..2016"], validation=[])
    return name


def test_an_address_history_is_weighted_by_its_days(loaded, yearly):
    content = b"""id,lon,lat,period,start,end
still,103,33,2015,,
mover,103,33,,2015-07-01,2016-03-01
=1+1,107,36,2016,,
mover,107,36,,2016-03-01,2016-12-31
early,103,33,,2014-01-01,2015-12-31
brief,103,33,,2015-01-01,2015-01-09
"""
    rows = exposure(loaded, yearly, content).rows_by_key("id", named=True, unique=True)
    at = [(103, 33, 2015), (103, 33, 2016), (107, 36, 2016)]
    points = [loaded.point(yearly, *each) for each in at]
    assert list(rows) == ["still", "mover", "'=1+1", "early", "brief"]
    for column in ("pm25", "lower", "upper"):
        assert rows["still"][column] == pytest.approx(points[0][column], rel=0.02)
    mean = np.average([each["pm25"] for each in points], weights=[184, 60, 306])
    assert (rows["mover"]["pm25"], rows["mover"]["days"]) == (pytest.approx(mean, abs=1e-3), 550)
    assert (rows["early"]["pm25"], rows["early"]["coverage"]) == (None, 0.5)
    assert "too short" in rows["brief"]["reason"]


def test_faults_name_their_cause_and_no_address_stays(loaded, yearly):
    header = b"id,lon,lat,start,end\n"
    for rows, cause in [
        (b"a,103,33,2015-01-01,2015-12-31\na,104,33,2015-06-01,2016-01-01", "another row"),
        (b"a,103,33,2015-05-01,2015-01-01", "before the start"),
        (b"a,103,33,2015-05-01,", "both ends"),
        (b"a,33,103,2015-01-01,2015-12-31", "lat"),
        (b"a,103,33,01/02/2015,03/04/2016", "date_order"),
        (b"a,103,33,1999-01-01,1999-12-31", "none of the cohort's periods"),
    ]:
        with refused(422, cause):
            loaded.upload(PATH, header + rows, model=yearly)
    result = loaded.upload(PATH, b"id,lon,lat,year\na,103.123456,33,2015", model=yearly)

    def kept():
        files = (path for path in (loaded.home / "files").rglob("*") if path.is_file())
        return [path for path in files if b"103.123456" in path.read_bytes()]

    assert (loaded.home / "files").is_dir()
    until(lambda: not kept(), 10)
    other = {"Authorization": f"Bearer {loaded.post('/v1/keys', name='other')['key']}"}
    assert loaded.http.get(result["download"], headers=other).status_code == 403
    loaded.delete(result["download"])
    with refused(404, "no file"):
        loaded.get(result["download"])


def test_intervals_of_means_hold_at_stations_never_seen(loaded, name):
    values, unseen = world.add_days(loaded, 32, stations=70), slice(70, None)
    loaded.train(name, kind="idw", periods=["2015-01-01..2015-02-01"], validation=[])
    values = world.add_days(loaded, 32)[:, unseen]
    for station in world.IDS[unseen]:
        loaded.delete(f"/v1/stations/{station}")
    places = {"id": world.IDS[unseen], "lon": world.LON[unseen], "lat": world.LAT[unseen]}
    rows = exposure(loaded, name, csv(**places, period=["2015-01-01..2015-02-01"] * 50))
    lower, upper, means = rows["lower"].to_numpy(), rows["upper"].to_numpy(), values.mean(axis=0)
    assert ((lower <= means) & (means <= upper)).mean() >= 0.8
    assert (upper - lower).mean() < 6 * (rows["pm25"].to_numpy() - means).std()
