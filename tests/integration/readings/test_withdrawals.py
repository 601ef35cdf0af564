import pytest

from hazegrid.workflows.ingest.network import withdrawals
from tests.harness import refused

HEAD = "station_id,time,pm25,flag\n"
STATIONS = "A", "B", "C"


def table(hours=(1, 2, 3), **changed):
    """Each station's hours. A changed row, such as A2, is its last two cells, or None."""
    cells = {
        (id, hour): changed.get(f"{id}{hour}", "10,valid") for hour in hours for id in STATIONS
    }
    rows = (f"{id},2020-01-01T0{h}:00Z,{text}\n" for (id, h), text in cells.items() if text)
    return (HEAD + "".join(rows)).encode()


@pytest.fixture(params=[100, 1], ids=["whole", "by station"])
def revise(service, request, monkeypatch):
    monkeypatch.setattr(withdrawals, "_ROWS_AT_ONCE", request.param)
    service.upload("/v1/stations/import", b"station_id,lon,lat\nA,1,1\nB,2,2\nC,3,3\n")
    service.upload("/v1/observations/import", table(), timezone="UTC")

    def revise(content, previous=None, **fields):
        files = {"file": ("new", content), "previous": ("old", previous or table())}
        form = {"timezone": "UTC", **fields}
        return service.result(service.http.post("/v1/observations/import", files=files, data=form))

    return revise


def stored(service):
    rows = service.sql(
        "SELECT station_id, instant FROM hourly_readings JOIN stations USING (station)"
    )
    return {f"{id}{instant // 3600 % 24}" for id, instant in rows}


ALL = {f"{id}{hour}" for id in STATIONS for hour in (1, 2, 3)}


@pytest.mark.parametrize(("complete", "gone"), [(False, "A1 B2 C3"), (True, "A1 B2 C3 A3")])
def test_a_revision_withdraws_what_is_empty_invalid_or_gone(service, revise, complete, gone):
    revision = table(A1=",valid", B2="-999,valid", C3="10,invalid", A3=None, B1="12,valid")
    assert revise(revision, complete=complete, dry_run=True)["withdrawn"] == len(gone.split())
    assert stored(service) == ALL
    result = revise(revision, complete=complete)
    assert (result["updated"], result["withdrawn"]) == (1, len(gone.split()))
    assert stored(service) == ALL - set(gone.split())
    assert revise(revision, complete=complete)["withdrawn"] == 0


def test_a_station_that_a_complete_revision_lacks_is_withdrawn(service, revise):
    assert revise(table(C1=None, C2=None, C3=None), complete=True)["withdrawn"] == 3
    assert stored(service) == ALL - {"C1", "C2", "C3"}


def test_hours_that_roll_out_of_a_file_stay(service, revise):
    assert revise(table(hours=(3, 4)), complete=True)["withdrawn"] == 0
    assert stored(service) > ALL


def test_a_value_that_came_from_elsewhere_stays(service, revise):
    item = {"station_id": "A", "time": "2020-01-01T01:00Z", "pm25": 11}
    service.post("/v1/observations", items=[item], timezone="UTC")
    assert revise(table(A1=",valid", B1=",valid"))["withdrawn"] == 1
    assert stored(service) == ALL - {"B1"}


def test_a_revision_that_lacks_most_rows_changes_nothing(service, revise):
    cut = table(A1="99,valid", **{f"{id}{hour}": None for id in "BC" for hour in (1, 2, 3)})
    with refused(422, "lacks 6 of the 9 readings of PM2.5 .* may be cut short"):
        revise(cut, complete=True)
    assert service.sql("SELECT count(*), max(value) FROM hourly_readings") == [(9, 10)]


def test_a_withdrawn_day_leaves_the_hours_of_another_file(service, revise):
    days = "station_id,period,pm25\nA,2020-01-01,{}\nB,2020-01-01,7\n".format
    service.upload("/v1/observations/import", days(5).encode())
    assert revise(days("").encode(), days(5).encode())["withdrawn"] == 1
    assert service.values("2020-01-01") == {"B": 7}
    assert stored(service) == ALL
