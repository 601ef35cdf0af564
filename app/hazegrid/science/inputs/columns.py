"""The columns of covariates that a kind needs, at any places: for training, points and maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from hazegrid.causes import Reason
from hazegrid.science.arrays import FEW, Bools, Floats, Ints, distinct_places, groups
from hazegrid.science.geo import earth
from hazegrid.science.geo.cubes import LayerStore
from hazegrid.science.geo.grid import Grid, Window
from hazegrid.science.inputs.attributes import Attribute, StationValues
from hazegrid.science.inputs.covariates import TRANSFORMS, OpenRaster, Sampler, Variable
from hazegrid.science.inputs.needs import Needs
from hazegrid.science.inputs.samples import (
    NO_STATION,
    Column,
    Given,
    Places,
    PlacesT,
    Scene,
    evenly,
)
from hazegrid.science.inputs.sources import Source, Sources
from hazegrid.science.inputs.surroundings import Proximity, Surroundings
from hazegrid.science.inputs.varying import CUBE_PERIODS, VaryingReader

_USUAL_LAYERS = 24


class TrainedLayers(dict[int, dict[str, Source]]):
    """The sources of the trained periods, which must not change.

    It caches the results that need all the periods, so that many `Covariates` can share them.
    """

    def __init__(self, sources: Sources) -> None:
        super().__init__((period, dict(sources[period])) for period in sorted(sources))
        self._varies: dict[Variable, bool] = {}
        self._usual: dict[str, Source] = {}

    def varies(self, variable: Variable) -> bool:
        """Return whether a variable differs between the periods."""

        def content(source: Source) -> object:
            days = source.days if variable.aggregate == "sum" else None
            return days, [part.raster for part in source.parts]

        if variable not in self._varies:
            contents = (content(each[variable.name]) for each in self.values())
            self._varies[variable] = any(a != b for a, b in pairwise(contents))
        return self._varies[variable]

    def usual(self, name: str) -> Source:
        """Return some of a variable's layers, evenly spread, whose mean is its usual value."""
        if name not in self._usual:
            parts = list({p.raster: p for each in self.values() for p in each[name].parts}.values())
            some = tuple(parts[n] for n in evenly(len(parts), _USUAL_LAYERS))
            # With `days` of 1, one layer with a value is enough.
            self._usual[name] = Source(origin="climatology", days=1, parts=some)
        return self._usual[name]


@dataclass(frozen=True)
class Covariates:
    """The covariates that a kind needs, in any of some periods."""

    variables: Sequence[Variable]
    sources: Sources
    """A period that is not here has no covariates."""
    open_raster: OpenRaster
    needs: Needs
    target_grid: Grid | None = None
    trained: Sources = field(default_factory=dict)
    """Those of the periods that the model is trained on. Give many as `TrainedLayers`."""
    stations: StationValues | None = None
    """The values of the variables that are an `Attribute`. Those are in no period's sources."""
    attribute_layers: Mapping[str, Source] = field(default_factory=dict)
    """What gives an attribute, in every period, at the places that bring no value of it."""
    surroundings: Surroundings | None = None
    """What measures the variables that are a `Proximity`. Those are in no sources either."""

    @cached_property
    def _of_layers(self) -> list[Variable]:
        return [each for each in self.variables if not isinstance(each, Attribute | Proximity)]

    @cached_property
    def stand_ins(self) -> dict[str, float]:
        """What fills attributes' gaps, if the kind cannot do without a value."""
        used = () if self.needs.allows_missing_covariates else self.variables
        attributes = (each for each in used if isinstance(each, Attribute))
        return {each.name: each.stand_in for each in attributes if each.stand_in is not None}

    def stood_in(self, given: Given | None) -> dict[str, Bools]:
        """Return where each stand-in is taken. It never hides that a layer has no value."""
        if given is None:
            return {}
        return {
            name: np.isinf(given[name])
            if name in self.attribute_layers
            else ~np.isfinite(given[name])
            for name in given.dtype.names or ()
            if name in self.stand_ins
        }

    def of_stations(self, places: Places) -> Given | None:
        """Return the values that stations or sensors bring."""
        return self.stations.at(places) if self.stations else None

    @cached_property
    def _trained(self) -> TrainedLayers:
        trained = self.trained
        return trained if isinstance(trained, TrainedLayers) else TrainedLayers(trained)

    @property
    def grid(self) -> Grid | None:
        """The grid of a kind that works on cells. A place then has its cell's covariates."""
        return self.target_grid if self.needs.grid else None

    @property
    def is_pooled(self) -> bool:
        """Whether the kind takes several periods together. Most columns then serve them all."""
        return self.needs.shares_work and len(self.trained) > 1

    @cached_property
    def varying(self) -> set[str]:
        """In a pooled model, the variables that differ between the trained periods."""
        return {v.name for v in self._of_layers if self.is_pooled and self._trained.varies(v)}

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """Those that vary from period to period in a pooled model come last."""
        steady = [v for v in self.variables if v.name not in self.varying]
        changing = [v for v in self.variables if v.name in self.varying]
        continuous = [v.name for v in steady if v.kind == "continuous" and v in self._of_layers]
        around = (Column(name, radius_km=km) for km in self.needs.radii_km for name in continuous)
        at_place = (
            Column(v.name, v.kind == "categorical", lag, categories=_category_names(v))
            for lag in self.needs.lags
            for v in steady
        )
        usual = (Column(v.name, v.kind == "categorical", usual=True) for v in changing)
        varies = (Column(v.name, varies=True) for v in changing if v.kind == "continuous")
        return *around, *at_place, *usual, *varies

    def sampler(self, columns: Sequence[Column], period: int) -> Sampler:
        """Return what reads some of the columns at any places, for a period's ordinal."""
        named = {variable.name: variable for variable in self.variables}
        inputs = [self._input(named[column.variable], column, period) for column in columns]
        return Sampler(columns, inputs, self.open_raster)

    def _input(
        self, variable: Variable, column: Column, period: int
    ) -> tuple[Variable, Source | None]:
        if isinstance(variable, Attribute | Proximity):
            return variable, self.attribute_layers.get(variable.name)
        if not self.is_pooled or column.varies:
            return variable, self.sources.get(period - column.lag, {}).get(variable.name)
        if not column.usual:
            return variable, next(iter(self._trained.values()))[variable.name]
        return variable.model_copy(update={"aggregate": "mean"}), self._trained.usual(variable.name)

    def varying_reader(self) -> VaryingReader | None:
        """Return what reads the columns that vary from cubes, if there are any."""
        names = {column.variable for column in self.columns if column.varies}
        if not (names and isinstance(self.open_raster, LayerStore)):
            return None
        changing = [variable for variable in self.variables if variable.name in names]
        return VaryingReader(changing, self.sources, self.trained, self.open_raster)

    def added_to(self, places: PlacesT) -> PlacesT:
        """Return stations' places, of any periods, with their covariates."""
        return CovariateReader(self).added_to(places)

    @property
    def scene(self) -> Scene | None:
        return Scene(self.grid, self._block) if self.grid else None

    def _block(self, period: int, window: Window) -> Floats:
        assert self.grid
        lon, lat = self.grid.part(window).centres()
        table = self.sampler(self.columns, period)(lon.ravel(), lat.ravel())
        self.measure(lon.ravel(), lat.ravel(), table)
        return table.reshape(*lon.shape, -1)

    def measure(self, lon: Floats, lat: Floats, table: Floats) -> None:
        """Write the columns that are measured from features into the places' table."""
        if self.surroundings:
            sites, site = distinct_places(lon, lat)
            measured = self.surroundings.at(lon[sites], lat[sites])
            for number, column in enumerate(self.columns):
                if column.variable in measured:
                    table[:, number] = measured[column.variable][site]

    def absent(self, places: Places) -> dict[str, Bools]:
        """Return where each input is absent, under the name of its transform if it has one."""
        lacks, names = np.isnan(places.covariates), np.array([c.variable for c in places.columns])
        absent = {}
        for each in self.variables:
            label = each.name if each.transform == "none" else f"{each.transform}({each.name})"
            absent[label] = np.asarray(lacks[:, names == each.name].any(axis=1))
        return absent

    def reasons(self, places: Places) -> list[Reason | None]:
        """Return for each place why it lacks a covariate, if it does."""
        reasons: list[Reason | None] = [None] * len(places)
        absent = self.absent(places)
        off_grid = np.isnan(self.grid.locate(places.lon, places.lat)[0]) if self.grid else None
        for row in np.flatnonzero(~places.complete):
            if off_grid is not None and off_grid[row]:
                reasons[row] = Reason(
                    "The point is outside the grid that the model works on.", "outside_grid"
                )
            else:
                names = ", ".join(name for name in absent if absent[name][row])
                reasons[row] = Reason(f"No value here for {names}.", "missing_covariate")
        return reasons


class CovariateReader:
    """Reads covariates at places, and keeps the layers that it has opened for later calls."""

    def __init__(self, covariates: Covariates) -> None:
        self._covariates, columns = covariates, covariates.columns
        shared = [c for c in columns if covariates.is_pooled and not c.varies]
        # Apart, since a sampler reads all its layers at every point of its discs.
        by_use = groupby(shared, lambda column: column.usual)
        self._shared = [covariates.sampler(list(each), 0) for _, each in by_use]
        self._of_period = columns[len(shared) :]
        self._from_cubes = covariates.varying_reader()
        self._by_period: dict[int, Sampler] = {}
        transforms = {each.name: TRANSFORMS[each.transform] for each in covariates.variables}
        self._at_place = [
            (number, column.variable, transforms[column.variable])
            for number, column in enumerate(columns)
            if not (column.radius_km or column.varies or column.usual)
        ]

    @property
    def nbytes(self) -> int:
        """The most that it comes to hold."""
        sources = self._covariates.sources
        first = next(iter(sources.values()), {})
        layers = [len(first[c.variable].parts) for c in self._of_period if c.variable in first]
        in_cubes = self._from_cubes and len(sources) > CUBE_PERIODS and max(layers, default=0) <= 1
        of_period = 300 * len(layers) if in_cubes else 4000 * sum(layers)
        return sum(sampler.nbytes for sampler in self._shared) + len(sources) * of_period

    def places(
        self,
        lon: Floats,
        lat: Floats,
        period: int | Ints,
        wait: bool = True,
        given: Given | None = None,
    ) -> Places:
        """Return places without stations, with their covariates. `wait` is as for a `Sampler`."""
        numbers = np.empty((2, len(lon)), np.int64)
        numbers[0], numbers[1] = period, NO_STATION
        period, station = numbers[0], numbers[1]
        at = self._sampled_at(lon, lat)
        tables = [sampler(*at, wait) for sampler in self._shared]
        if self._of_period or not tables:
            tables.append(self._of_periods(*at, period, wait))
        table = tables[0] if len(tables) == 1 else np.concatenate(tables, axis=1)
        columns, scene = self._covariates.columns, self._covariates.scene
        points = earth.flat_unit_vectors(lon, lat)
        self._covariates.measure(*at, table)
        if given is not None:
            self._write_given(given, table)
        return Places(
            lon,
            lat,
            period,
            station,
            table,
            columns=columns,
            scene=scene,
            points=points,
            given=given,
        )

    def _write_given(self, given: Given, table: Floats) -> None:
        """Write the values that places bring over those of the layers."""
        names, stood_in = set(given.dtype.names or ()), self._covariates.stood_in(given)
        with np.errstate(all="ignore"):
            for number, name, transform in self._at_place:
                if name in names:
                    np.copyto(
                        table[:, number], transform(given[name]), where=~np.isnan(given[name])
                    )
                if name in stood_in:
                    table[stood_in[name], number] = self._covariates.stand_ins[name]
        table[np.isinf(table)] = np.nan

    def varying(self, lon: Floats, lat: Floats, periods: Sequence[int]) -> Floats:
        """Return a pooled model's columns that vary, as (places, periods, columns)."""
        return self._over(lon, lat, np.array(periods, np.int64), wait=True).transpose(1, 2, 0)

    def added_to(self, places: PlacesT) -> PlacesT:
        """Return stations' places, of any periods, with their covariates."""
        at, tables = self._sampled_at(places.lon, places.lat), []
        if self._shared:
            sites, site = distinct_places(*at)
            tables = [each(at[0][sites], at[1][sites])[site] for each in self._shared]
        table = np.hstack([*tables, self._of_periods(*at, places.period, wait=True)])
        covariates = self._covariates
        covariates.measure(*at, table)
        if (given := covariates.of_stations(places)) is not None:
            self._write_given(given, table)
        return replace(places, covariates=table, columns=covariates.columns, scene=covariates.scene)

    def _of_periods(self, lon: Floats, lat: Floats, period: Ints, wait: bool) -> Floats:
        """Return the columns that depend on the period, with each place in its own."""
        if len(period) == 1 or (len(period) and (period == period[0]).all()):
            if not self._from_cubes:
                return self._sampler(period.item(0), wait)(lon, lat, wait)
            return self._over(lon, lat, period[:1], wait)[:, :, 0].T
        table = np.empty((len(lon), len(self._of_period)))
        if not self._from_cubes:
            for each, rows in groups(period) if self._of_period else ():
                table[rows] = self._sampler(each, wait)(lon[rows], lat[rows], wait)
        elif len(lon) <= FEW:
            for row in (slice(n, n + 1) for n in range(len(lon))):
                table[row] = self._of_periods(lon[row], lat[row], period[row], wait)
        else:
            for _, rows in groups(period // CUBE_PERIODS):
                sites, site = distinct_places(lon[rows], lat[rows])
                at = lon[rows[sites]], lat[rows[sites]]
                periods, index = np.unique(period[rows], return_inverse=True)
                table[rows] = self._over(*at, periods, wait)[:, site, index].T
        return table

    def _over(self, lon: Floats, lat: Floats, periods: Ints, wait: bool) -> Floats:
        """Return the same columns for each place in each period, as (columns, places, periods)."""
        table = np.full((len(self._of_period), len(lon), len(periods)), np.nan)
        left: Sequence[int] = range(len(periods) if self._of_period else 0)
        # One period's map needs only that period's layers, and a cube has many more.
        if self._from_cubes and (len(periods) > 1 or len(lon) <= FEW):
            left = self._from_cubes.fill(table, lon, lat, periods, wait)
        for index in left:
            table[:, :, index] = self._sampler(periods.item(index), wait)(lon, lat, wait).T
        return table

    def _sampler(self, period: int, wait: bool = True) -> Sampler:
        if period not in self._by_period:
            if not wait:  # making one opens its layers
                raise BlockingIOError
            self._by_period[period] = self._covariates.sampler(self._of_period, period)
        return self._by_period[period]

    def _sampled_at(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        """Return the places, or for a kind that works on cells their cells' centres."""
        grid = self._covariates.grid
        return grid.centre_of(*grid.cell_of(lon, lat)) if grid else (lon, lat)


def _category_names(variable: Variable) -> tuple[str, ...]:
    """Return the names of an attribute's categories, unless they are the codes themselves."""
    categories = variable.categories if isinstance(variable, Attribute) else {}
    return () if all(name.lstrip("-").isdigit() for name in categories) else tuple(categories)
