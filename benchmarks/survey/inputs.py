"""Two real inputs that no other benchmark of speed uses. Regions, people and homes are made up."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import polars as pl
import shapely

from hazegrid.science.time.periods import expand
from tests.harness import SHARED, geojson, geotiff


@dataclass(frozen=True)
class Input:
    name: str
    days: str
    """A folder with PM10 by day. The last weeks are not trained, and one day is left empty."""
    covariate: str
    span: str
    trained: str
    mapped: str
    empty_day: str
    bounds: tuple[float, float, float, float]
    resolution: float
    regions_across: int
    people: int
    hours: str
    trained_hours: str
    sensors: str
    trained_sensors: str
    years: tuple[float, float, float, float]
    """The part of China whose years give trends and deaths, which need more than these have."""

    def file(self, name):
        return SHARED / self.days / name

    @property
    def stations(self):
        return pl.read_csv(self.file("stations.csv"))

    def regions(self):
        west, south, east, north = self.bounds
        sides = (np.linspace(*e, self.regions_across + 1) for e in ((west, east), (south, north)))
        boxes = (shapely.box(w, s, e, n) for (w, e), (s, n) in product(*map(pairwise, sides)))
        return geojson(**{f"R{n}": box.segmentize(0.01) for n, box in enumerate(boxes)})

    def population(self):
        west, south, east, north = self.bounds
        shape = [round(side / self.resolution) for side in (north - south, east - west)]
        density = np.random.default_rng(0).lognormal(4, 1, shape)
        return geotiff(density, west, north, self.resolution)

    def homes(self):
        """Near the stations. Each has the whole span, and one day of it as `period`."""
        chance, (start, end) = np.random.default_rng(0), self.span.split("..")
        near = self.stations["lon", "lat"].sample(self.people, with_replacement=True, seed=0)
        lon, lat = (near.to_numpy() + chance.normal(0, 0.03, near.shape)).round(4).T
        days = chance.choice(list(map(str, expand([self.span]))), self.people)
        columns = {"id": range(self.people), "lon": lon, "lat": lat, "period": days}
        return pl.DataFrame(columns | {"start": start, "end": end})


SMALL = Input(
    "small",
    days="daily/piemonte",
    covariate="mixing_height.nc",
    span="2005-10-01..2006-03-31",
    trained="2005-10-01..2006-02-28",
    mapped="2006-02-01..2006-03-07",
    empty_day="2006-02-14",
    bounds=(7.0, 44.3, 9.0, 46.0),
    resolution=0.05,
    regions_across=2,
    people=200,
    hours="sensors/antwerp",
    trained_hours="2021-01-18T00Z..2021-01-31T23Z",
    sensors="sensors/antwerp",
    trained_sensors="2021-01-18T00Z..2021-01-31T23Z",
    years=(114, 36, 120, 42),
)
LARGE = Input(
    "large",
    days="daily/europe",
    covariate="emep_pm10.nc",
    span="2005-01-01..2005-12-31",
    trained="2005-01-01..2005-10-31",
    mapped="2005-08-01..2005-11-30",
    empty_day="2005-09-14",
    bounds=(-10.0, 36.0, 28.0, 60.0),
    resolution=0.1,
    regions_across=6,
    people=20_000,
    hours="episodes/northwest_2015",
    trained_hours="2015-07-24T07Z..2015-08-20T23Z",
    sensors="sensors/california",
    trained_sensors="2020-08-01..2020-10-15",
    years=(73, 17.5, 136, 54),
)
