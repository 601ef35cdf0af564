"""Forecast maps at the addresses that do not change, in the timeline and in lists."""

from datetime import datetime

import pytest

from tests.harness import refused
from tests.integration.estimates.test_latest import ADDRESSES, scraped, seconds_since
from tests.integration.forecasts.networks import Feed


def test_the_latest_addresses_serve_only_the_newest_issue_time(loaded, name):
    feed, latest = Feed(loaded, name, "hour", ago=2), f"/v1/models/{name}/latest"
    with refused(404, "no forecast map with a lead of 1"):
        loaded.get(latest, lead=1)
    first = feed.maps("latest+1..latest+3")
    assert (first["issued"], list(first["maps"])) == (feed[0], [feed[1], feed[2], feed[3]])
    with refused(404, "has no map yet"):
        loaded.get(latest)
    assert not scraped(loaded)["latest_map_age_seconds"]

    described = loaded.get(latest, lead=2)
    assert (described["id"], described["lead"]) == (first["maps"][feed[2]], 2)
    assert datetime.fromisoformat(described["period_end"]) == feed.zero.end
    assert not described["overdue"]
    for address in ADDRESSES:
        with loaded.open_to_public():
            path = f"{latest}{address}{'&' if '?' in address else '?'}lead=2"
            answer = loaded.http.get(path, headers={"Authorization": ""}).raise_for_status()
        about = [answer.headers[f"hazegrid-{each}"] for each in ("period", "issued", "overdue")]
        assert about == [feed[2], feed[0], "false"]
        assert int(answer.headers["hazegrid-age"]) == seconds_since(feed.zero)
        assert "Hazegrid-Issued" in answer.headers["access-control-expose-headers"]
        if address not in ("", "/tilejson.json"):
            assert answer.content == loaded.http.get(f"/v1/maps/{described['id']}{address}").content
    assert "lead=2" in loaded.get(f"{latest}/tilejson.json", lead=2)["tiles"][0]

    feed.arrive(1)
    ordinary = feed.maps("latest")["id"]
    assert loaded.get(latest)["id"] == ordinary != first["maps"][feed[1]]
    assert loaded.get(latest, lead=1)["overdue"]
    assert "out of date" in loaded.get(f"{latest}/regions", lead=1)["warnings"][0]

    second = feed.maps("latest+1")["id"]
    feed.maps(feed[1], issued=feed[0])  # asked for later, but of an older issue time
    described = loaded.get(latest, lead=1)
    assert (described["id"], described["issued"], described["overdue"]) == (second, feed[1], False)
    with refused(404, "lead of 2 from its newest issue time"):
        loaded.get(latest, lead=2)


@pytest.fixture
def feed(loaded, name):
    return Feed(loaded, name)


def test_lists_and_the_timeline_have_forecasts_only_when_asked(loaded, name, feed):
    older = feed.maps("latest+1..latest+3")
    feed.arrive(1)
    newer, past = feed.maps("latest-1..latest+2"), feed.maps("latest-1..latest")
    assert past["reused"]
    assert past["issued"] is None
    assert older["maps"][feed[2]] != newer["maps"][feed[2]]

    def listed(what, **query):
        return {each["id"] for each in loaded.get(f"/v1/{what}", model=name, **query)["items"]}

    coming = [newer["maps"][feed[n]] for n in (2, 3)]
    assert listed("maps") == set(past["maps"].values())
    assert listed("maps", period=feed[2]) == set()
    assert listed("maps", issued="latest") == set(coming)
    assert listed("maps", issued=feed[0]) == set(older["maps"].values())
    assert listed("maps", issued="any") == {*coming, *older["maps"].values()}
    assert listed("stacks") == {past["stack"]}
    assert listed("stacks", issued="latest") == {newer["stack"]}
    assert loaded.get(f"/v1/stacks/{older['stack']}")["issued"] == feed[0]
    with refused(422, "soon"):
        listed("maps", issued="soon")

    plain = loaded.get("/v1/timeline", model=name)
    last = {"period": feed[1], "trained": False, "map": past["maps"][feed[1]]}
    assert (plain["items"][-1], plain["forecast"]) == (last | {"stack": past["stack"]}, None)
    asked = loaded.get("/v1/timeline", model=name, issued="latest")
    assert asked["items"] == plain["items"]
    assert (asked["forecast"]["issued"], asked["forecast"]["overdue"]) == (feed[1], True)
    assert asked["forecast"]["items"] == [
        {"period": feed[1 + lead], "lead": lead, "map": coming[lead - 1]} for lead in (1, 2)
    ]
    assert loaded.get(f"/v1/models/{name}/latest", lead=1)["overdue"]


def test_a_newer_forecast_of_a_small_area_is_not_the_latest(loaded, name):
    loaded.post("/v1/grids", name="city", bounds=[102, 32, 103, 33], resolution=0.25)
    (feed := Feed(loaded, name, kind="idw")).maps("latest+1")
    feed.arrive(1)
    feed.maps("latest+1", grid="city")
    latest = loaded.get(f"/v1/models/{name}/latest", lead=1)
    assert (latest["grid"], latest["issued"]) == ("land", feed[0])
