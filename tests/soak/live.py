"""The streams of a live service: forecasts, alerts, sensors and runs, and making room."""

import io

import numpy as np
import polars as pl
import pytest

from tests import world, world_sensors
from tests.harness import geotiff, until
from tests.soak.streams import FEW, PLAIN, Items, Stream, day


class Feed(Stream):
    """Days of a pollutant that no other stream has, so that its `latest` is known."""

    def body(self, *numbers):
        items = [
            {"station_id": station, "period": day(number, 2017), self.pollutant: value}
            for number in numbers
            for station, value in zip(FEW, self.readings(number).tolist(), strict=True)
        ]
        return {"items": items, "unit": "ug/m3", "reference_celsius": 20}

    def begin(self, days, **request):
        self.post("/v1/observations", **self.body(*range(-days, 0)))
        periods = [f"{day(-days, 2017)}..{day(-1, 2017)}"]
        self.train(self.name, periods=periods, pollutant=self.pollutant, **PLAIN, **request)


class Forecasts(Feed):
    """A day's readings, and then the maps of the next two days, which later readings score."""

    pollutant = "no2"

    def readings(self, number):
        return world.pm25(1 + 0.3 * np.sin(number / 2), seed=number + 100)[: len(FEW)]

    def prepare(self):
        self.begin(40, horizon=2)

    def send(self, number):
        self.once(number, "/v1/observations", json=self.body(number))
        request = {"model": self.name, "period": "latest+1..latest+2", "grid": "land"}
        return self.once(number, "/v1/maps", json=request)

    def check(self, number, result):
        if result:
            assert list(result["maps"]) == [day(number + lead, 2017) for lead in (1, 2)]
            for period, map_id in result["maps"].items():
                asked = {"model": self.name, "period": period, "issued": day(number, 2017)}
                point = self.get("/v1/predictions/point", lon=104.125, lat=35.625, **asked)
                assert self.estimates(map_id)[17, 16] == pytest.approx(point["no2"], abs=0.01)

    def check_list(self, done):
        """Each map is scored once, as its cells and the readings say."""
        stored = self.items("/v1/maps", model=self.name, issued="any")
        ids = sorted(each["id"] for each in stored)
        assert {each for made in done.values() for each in made["maps"].values()} <= set(ids)
        assert sorted(each for (each,) in self.sql("SELECT map FROM issued_forecasts")) == ids
        cells = tuple(
            (4 * each[: len(FEW)]).astype(int) for each in (40 - world.LAT, world.LON - 100)
        )
        numbers, errors = {day(number, 2017): number for number in self.results}, {}
        for each in (each for each in stored if each["period"] in numbers):
            error = self.estimates(each["id"])[cells] - self.readings(numbers[each["period"]])
            errors.setdefault(each["lead"], []).append(error)
        expected = {
            lead: (len(each), pytest.approx(np.nanmean(np.square(each)) ** 0.5, abs=0.01))
            for lead, each in errors.items()
        }

        def skill():
            rows = self.items(f"/v1/models/{self.name}/skill")
            return {row["lead"]: (row["issues"], row["rmse"]) for row in rows}

        until(lambda: skill() == expected, 120)


class Alerts(Feed):
    """Every second day is far above the limit, and the others are far under it."""

    pollutant = "so2"
    places = {"west": (103, 35), "east": (107, 35)}  # noqa: RUF012

    def readings(self, number):
        return world.pm25(0.3 if number % 2 else 4, seed=number + 100)[: len(FEW)]

    def prepare(self):
        self.begin(3)
        places = [{"name": name, "lon": x, "lat": y} for name, (x, y) in self.places.items()]
        self.put("/v1/alert-rules/soak", model=self.name, places=places, threshold=40)

    def send(self, number):
        self.once(number, "/v1/observations", json=self.body(number))

        def checked():
            check = self.get("/v1/alert-rules/soak")["last_check"]
            assert not (check and check["fault"]), check
            return check and check["period"] == day(number, 2017)

        return until(checked, 600, pause=0.5)

    def check_list(self, done):
        """An alert for each place and bad day, which opened once and closed once."""
        expected = [
            (day(n, 2017), "cleared" if n + 1 in done else None) for n in done if n % 2 == 0
        ]
        for place in self.places:
            found = self.items("/v1/alerts", target=place)[::-1]
            assert [(each["first"]["period"], each["outcome"]) for each in found] == expected
        for action, count in (("open_alert", len(expected)), ("close_alert", len(done) // 2)):
            assert len(self.items("/v1/audit", action=action)) == count * len(self.places)


class Sensors(Stream):
    """A day of monitors and sensors in one file, and then a version of that day."""

    def rows(self, number):
        kinds = (
            world_sensors.readings(k, {number: day(number, 2010)}) for k in ("monitors", "sensors")
        )
        return pl.concat(map(pl.read_csv, kinds))

    def prepare(self):
        self.ids = (sensors := world_sensors.STATIONS.filter(low_cost=True))["station_id"].to_list()
        self.upload("/v1/stations/import", sensors.write_csv().encode())

    def send(self, number):
        files = {"file": self.rows(number).write_csv().encode()}
        if not self.once(number, "/v1/observations/import", files=files):
            assert self.values(day(number, 2010)) == {}
            return None
        request = PLAIN | {"periods": [day(number, 2010)], "stations": {"low_cost": True}}
        return self.once(number, "/v1/models/fused/versions", json=request)

    def check(self, number, result):
        if result:
            sent = dict(self.rows(number)["station_id", "pm25"].iter_rows())
            path = f"/v1/models/fused/versions/{result['version']}/sensors/readings"
            kept = pl.read_csv(io.BytesIO(self.http.get(path).raise_for_status().content))
            assert dict(kept["station_id", "reported"].iter_rows()) == pytest.approx(
                {each: sent[each] for each in self.ids}
            )
            point = self.point(f"fused@{result['version']}", 105, 35, day(number, 2010))
            assert point["nearest_sensor_km"] < 100

    def check_list(self, done):
        assert self.get("/v1/models/fused")["versions"] == [m["version"] for m in done.values()]


class Runs(Stream):
    """Runs for one day, of which the last three stay. They share their files with `Layers`."""

    period = "2021-01-01"

    def send(self, number):
        files = {"file": geotiff(np.full((300, 300), number), size=0.01)}
        data = {"variable": "run", "period": self.period, "issued": day(number, 2020)}
        result = self.once(number, "/v1/layers", files=files, data=data)
        older = self.http.delete("/v1/layers/run", params={"issued_before": day(number - 2, 2020)})
        assert older.status_code in (204, 404), older.text
        return result

    def check(self, number, result):
        query = {"lon": 102.99, "lat": 37.01, "period": self.period, "issued": day(number, 2020)}
        if result and number >= len(self.results) - 3:
            assert self.get("/v1/layers/run/sample", **query)["value"] == number

    def check_list(self, done):
        stored = sorted(each["issued"] for each in self.get("/v1/layers/run")["layers"])
        assert stored == [day(number, 2020) for number in done if number >= len(self.results) - 3]


class Promotions(Stream):
    """Each version is promoted, and every third rolled back. Then all but two are pruned."""

    alias = "/v1/models/pruned/aliases/production"

    def prepare(self):
        self.kept, self.moves = [], []

    def send(self, number):
        request = PLAIN | {"periods": ["2015"]}
        if not (result := self.once(number, "/v1/models/pruned/versions", json=request)):
            return None
        self.put(self.alias, version=(version := result["version"]))
        self.moves.append(version)
        if number % 3 == 2 and self.kept:
            answer = self.http.put(self.alias, json={"version": self.kept[-1], "rollback": True})
            assert answer.status_code in (200, 409)  # if repeated
            self.moves.append(self.kept[-1])
            going = [version]
        else:
            going, self.kept = self.kept[:-1], [*self.kept[-1:], version]
        for each in going:
            assert self.http.delete(f"/v1/models/pruned/versions/{each}").status_code in (204, 404)
        self.check_list(None)
        return result

    def check_list(self, done):
        alias, (*_, previous, version) = self.get(self.alias), (None, *self.kept)
        assert (alias["previous_version"], alias["version"]) == (previous, version)
        assert self.get("/v1/models/pruned")["versions"] == self.kept
        assert self.point("pruned", 105, 35, "2015")["version"] == version


class Deletions(Items):
    """A day's readings, of which those of some stations are deleted again."""

    year = 2005

    def send(self, number):
        super().send(number)
        scope = {"period": day(number, self.year), "station": FEW}
        return self.outcome(self.http.delete("/v1/observations", params=scope))

    def check(self, number, result):
        left = world.IDS[len(FEW) :] if result else world.IDS
        assert self.values(day(number, self.year)) == dict.fromkeys(left, number % 300)


STREAMS = Forecasts, Alerts, Sensors, Runs, Promotions, Deletions
