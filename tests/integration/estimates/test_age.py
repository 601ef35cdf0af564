"""Every answer for `latest` says how old its period is."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from hazegrid.api.http import recent
from hazegrid.science.time.periods import Period
from hazegrid.workflows.serving import age
from tests import world
from tests.harness import KEY, refused
from tests.in_process import command
from tests.integration.estimates.test_drawing import QUICK
from tests.integration.estimates.test_latest import add_hour

PLACE = {"lon": 105, "lat": 35}


@pytest.fixture
def hour(loaded, name):
    """The newest hour of a model. It ended between one and two hours ago."""
    newest = Period.at(datetime.now(UTC), "hour").shifted(-2)
    for back in (4, 1, 0):
        add_hour(loaded, newest.shifted(-back), 30)
    loaded.train(name, periods=[str(newest.shifted(-4))], **QUICK)
    return newest


def ask(service, what, model, period, **query):
    query |= {"model": model, "period": period}
    return service.http.get(f"/v1/predictions/{what}", params=query).raise_for_status()


def ages(service, name, period, earlier):
    """Yield each kind of answer's header, `period_end` and `overdue`."""
    question = {"model": name, "period": period}
    for response in (
        *(ask(service, "point", name, period, **PLACE) for _ in range(2)),  # the second is quick
        ask(service, "point", name, period, index="us", **PLACE),
        service.http.post("/v1/predictions/points", json=question | {"points": [[105, 35]]}),
        ask(service, "box", name, period, bbox="104,34,105,35"),
        ask(service, "series", name, f"{earlier}..{period}", **PLACE),
        ask(service, "change", name, earlier, to=period, **PLACE),
        ask(service, "change", name, period, to=earlier, **PLACE),
        *(
            service.http.post("/v1/maps", json=question | {"period": each, "grid": "land"})
            for each in (period, f"{earlier}..{period}")
        ),
    ):
        answer = service.result(response)
        fields = {field: answer[field] for field in ("period_end", "overdue") if field in answer}
        yield response.headers.get("hazegrid-age"), fields


@pytest.mark.parametrize(("period", "back"), [("latest", 0), ("latest-4", 4)])
def test_each_answer_has_the_age_of_its_period(loaded, name, hour, period, back):
    end = hour.shifted(-back).end
    for seconds, fields in ages(loaded, name, period, "latest-4"):
        assert int(seconds) == pytest.approx((datetime.now(UTC) - end).total_seconds(), abs=300)
        assert fields == {"period_end": f"{end:%Y-%m-%dT%H:%M:%SZ}", "overdue": False}


def test_a_named_period_has_no_age_and_the_same_map(loaded, name, hour):
    assert list(ages(loaded, name, str(hour), str(hour.shifted(-1)))) == [(None, {})] * 10
    assert loaded.post("/v1/maps", model=name, period="latest", grid="land")["reused"]


def test_points_that_are_answered_together_keep_their_own_fields(loaded, name, hour):
    periods = ["latest", str(hour), "latest-1"] * 20
    with ThreadPoolExecutor(12) as threads:
        answers = list(threads.map(lambda p: loaded.point(name, 105, 35, p), periods))
    ends = [
        each.get("period_end") and datetime.fromisoformat(each["period_end"]) for each in answers
    ]
    assert ends == [hour.end, None, hour.start] * 20


def test_a_cached_point_grows_old_with_the_clock(loaded, name, hour, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return hour.end.astimezone(zone) + timedelta(hours=3, seconds=1)

    monkeypatch.setattr(recent, "STALE_SECONDS", 60)
    assert loaded.point(name, 105, 35, "latest")["overdue"] is False
    monkeypatch.setattr(age, "datetime", Later)
    answer = ask(loaded, "point", name, "latest", **PLACE)
    assert (answer.headers["hazegrid-age"], answer.json()["overdue"]) == ("10801", True)


def test_a_period_before_the_calendar_is_refused(loaded, name):
    loaded.train(name, periods=["2015"], **QUICK)
    with refused(422, "latest-9999 lies before the year 1"):
        loaded.point(name, 105, 35, "latest-9999")
    with refused(422, "latest-2015 lies before the year 1"):
        loaded.post("/v1/maps", model=name, period="latest-2015..latest", grid="land")


def test_a_feed_that_has_stopped_is_overdue(loaded, name):
    world.add_days(loaded, 2)
    loaded.train(name, periods=["2015-01-01"], **QUICK)
    for _, fields in ages(loaded, name, "latest", "2015-01-01"):
        assert fields == {"period_end": "2015-01-03T00:00:00Z", "overdue": True}
    access = {"home": loaded.home, "admin_key": KEY}
    for arguments in (("predict", "--lon", 105, "--lat", 35), ("map", "--grid", "land")):
        said = command(*arguments, name, "--period", "latest", **access).stdout
        assert "days ago. Newer ones are overdue" in said
        assert "ago" not in command(*arguments, name, "--period", "2015-01-02", **access).stdout
