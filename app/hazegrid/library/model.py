"""A version in a notebook: its scores, estimates and maps, and its file."""

import os
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import xarray

from hazegrid.errors import Invalid, listing
from hazegrid.library import columns, frames, layers, maps
from hazegrid.library.answerable import Answerable
from hazegrid.library.bands import BandArrays
from hazegrid.science.arrays import Floats
from hazegrid.science.fitting.fit import Diagnostics
from hazegrid.science.geo.grid import Bounds
from hazegrid.science.inputs.samples import Places
from hazegrid.science.inspection.explanation import STATIONS
from hazegrid.science.time.periods import as_ranges
from hazegrid.science.uncertainty import intervals
from hazegrid.science.validation.scheme_scores import SchemeScores
from hazegrid.store.models import version_files
from hazegrid.store.models.manifest import Headline, Manifest
from hazegrid.workflows.admin import transfer
from hazegrid.workflows.catalogue.covariates import Catalogue
from hazegrid.workflows.serving import explaining
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.questions import Question

_PLACES_AT_ONCE = 100_000


@dataclass(frozen=True)
class Validation:
    """How a model did on readings that it was not fitted to."""

    headline: SchemeScores | Headline | None
    """The scores that say most about a map."""
    warnings: list[str]
    scores: list[SchemeScores] = field(repr=False)
    diagnostics: Diagnostics = field(repr=False)
    held_out: Any = field(repr=False)


class Model:
    """A version of a model, from `fit` or `load`."""

    def __init__(
        self,
        manifest: Manifest,
        files: Mapping[str, bytes],
        catalogue: Catalogue | None = None,
        like: Any = None,
    ) -> None:
        """`catalogue` has all its variables' layers. Its tables are frames `like` this one."""
        self._version = Version.of(manifest, files.__getitem__, layers.kept().open)
        self._files, self._answerable = files, Answerable(self._version, catalogue)
        self._as_frame = partial(frames.like, pl.DataFrame() if like is None else like)
        self.manifest, self.pollutant = self._version.manifest, manifest.pollutant
        self.periods = self._version.periods

    def __repr__(self) -> str:
        about, version, best = self.manifest, self._version, self.manifest.headline
        count = f"{len(self.periods):,} {version.length}{'s' * (len(self.periods) > 1)}"
        lines = {
            "periods": f"{listing(as_ranges(self.periods), 3)} ({count})",
            "fitted to": f"{about.rows:,} values"
            + f" at {about.stations:,} stations" * (not about.target),
            "sensors": about.sensors and f"{about.sensors.sensors:,}",
            "covariates": listing([each.name for each in about.all_variables], 6)
            * bool(about.all_variables),
            "held out": best
            and f"by {best.scheme}, RMSE {best.rmse:.2f} {about.unit} (idw {best.idw.rmse:.2f})"
            + (f", R² {best.r2:.2f}" if best.r2 is not None else ""),
            "warnings": about.warnings
            and f"{len(about.warnings)}: {textwrap.shorten(about.warnings[0], 80)}",
        }
        rows = "".join(f"\n  {name:<11}{text}" for name, text in lines.items() if text)
        return f"Hazegrid model of {about.label}, kind {about.kind}{rows}"

    @cached_property
    def validated(self) -> Validation:
        """Its scores, diagnostics, held-out estimates and warnings."""
        about, scores = self.manifest, self.manifest.validation
        of_headline = (s for s in scores if about.headline and s.scheme == about.headline.scheme)
        return Validation(
            next(of_headline, about.headline),
            about.warnings,
            scores,
            Diagnostics(**{name: getattr(about, name) for name in Diagnostics.model_fields}),
            self._as_frame(pl.read_parquet(self._files[version_files.HELD_OUT])),
        )

    @cached_property
    def readings(self) -> Any:
        """The readings, with the `flag` of each that did not pass the quality checks."""
        value = pl.coalesce("value", "reading").alias(self.pollutant)
        table = self._version.network.table
        return self._as_frame(
            table.select("station_id", "lon", "lat", "period", value, flag="reason")
        )

    def predict(
        self,
        lon: Any,
        lat: Any = None,
        period: Any = None,
        level: float = intervals.LEVEL,
        threshold: float | None = None,
    ) -> Any:
        """Estimate at places: the rows of a frame, or `lon` and `lat` as numbers or arrays.

        A frame comes back with a column for each band, such as `pm25`, `lower` and `upper`. Numbers
        and arrays give a dictionary of bands in their shape. Without a `period` argument, a frame's
        column of that name gives each row's. The default is the model's last.
        """
        question = self._question(level, threshold)
        if frames.is_frame(frame := lon):
            bands, notes = self._estimate(*self._asked(frame, lat, period), question)
            return frames.with_columns(frame, bands, notes, self.pollutant)
        bands, _ = self._estimate(*self._asked(lon, lat, period), question)
        shape = np.broadcast_shapes(np.shape(lon), np.shape(lat))
        return {name: band.reshape(shape) for name, band in bands.items()}

    def map(
        self,
        bounds: Bounds | None = None,
        resolution: float | str | None = None,
        period: Any = None,
        level: float = intervals.LEVEL,
        threshold: float | None = None,
        crs: str | None = None,
        covariates: Mapping[str, Any] | None = None,
    ) -> xarray.Dataset:
        """Return the bands on a grid, whose rows run from the north.

        `bounds` are west, south, east and north; by default around the stations. They and the
        `resolution` are in degrees, or in the units of the `crs`. It may also be such as "10 km".
        For a range or a list of periods, `time` is a dimension. `covariates` has a raster for each
        column that the model was fitted to.
        """
        is_many = np.ndim(period) > 0 or ".." in str(period)
        inputs = self._answerable.inputs(
            self._answerable.periods(period if np.ndim(period) else [period])
        )
        grid = maps.grid(self._version, bounds, resolution, crs)
        rasters = columns.rasters_of(self._version, covariates or {})
        cells = maps.data_set(inputs, grid, rasters, self._question(level, threshold))
        return cells if is_many else cells.isel(time=0)

    def explain(
        self, lon: Any, lat: Any = None, period: Any = None, stations: int = STATIONS
    ) -> Any:
        """Return the parts that sum to one place's estimate: its covariates, stations and the rest.

        The place is a frame of one row, or `lon` and `lat`.
        """
        inputs, place = self._asked(lon, lat, period)
        if len(place) != 1:
            raise Invalid(f"Give one place to explain, and not {len(place):,}.")
        question = explaining.ExplainQuestion(model="", period="", stations=stations)
        if reason := self._estimate(inputs, place, question)[1]["reason"][0]:
            raise Invalid(reason)
        return self._table([dict(part) for part in explaining.parts_of(inputs, question, place)])

    def effects(self, period: Any = None) -> Any:
        """Return the `estimate` at some values of each covariate, with the largest effect first."""
        text = None if period is None else ",".join(map(str, self._answerable.periods([period])))
        inputs = self._answerable.inputs(explaining.some_periods(self._version, text))
        found = explaining.effects_of(inputs, explaining.EffectsQuery())
        return self._table(
            [
                {"covariate": each.name, "value": value, "estimate": estimate, "size": each.size}
                for each in found.effects
                for value, estimate in zip(each.values, each.estimates, strict=True)
            ]
        )

    def _table(self, rows: list[dict[str, Any]]) -> Any:
        """Return rows as a frame. A column has one type, so categories' names get another one."""
        for row in rows:
            for name, column in (("value", "category"), ("usual", "usual_category")):
                if isinstance(row.get(name), str):
                    row[name], row[column] = None, row[name]
        return self._as_frame(pl.DataFrame(rows, infer_schema_length=None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `load` reads, and that a service imports as a version."""
        kept = layers.kept()
        described = {each: kept.described[each] for each in self.manifest.pinned.values()}
        with TemporaryDirectory(dir=(path := Path(path)).parent) as drafts:
            draft = Path(drafts, "export.zip")
            transfer.write_export(
                draft, self._version, self._files.__getitem__, kept.store, described
            )
            draft.replace(path)

    def _question(self, level: float, threshold: float | None) -> Question:
        return Question(model=self.manifest.reference, period="", level=level, threshold=threshold)

    def _asked(self, lon: Any, lat: Any, period: Any) -> tuple[Inputs, Places]:
        """Return the inputs and the places, of a frame or of numbers and arrays."""
        given, asked, attributes = None, None, self.manifest.attributes
        if frames.is_frame(frame := lon):
            if lat is not None:
                raise Invalid("A frame has its own `lat`. Give any period as `period=`.")
            frames.require(frame, ["lon", "lat"])
            lon, lat = frames.numbers(frame, "lon"), frames.numbers(frame, "lat")
            given = columns.of_places(self._version, frame)
            of_length = [self._version.length] * (len(self.periods) > 1)  # such as `year`
            if period is None and len(lon) and (name := frames.period_column(frame, *of_length)):
                when = self._version.length, self.manifest.december_before
                asked = frames.periods(frames.column(frame, name), *when)
        elif lat is None:
            raise Invalid("Give a data frame, or both `lon` and `lat`.")
        elif attributes:
            raise Invalid(
                "The model was fitted to columns. Give a frame with `lon`, `lat`, "
                f"{listing(each.name for each in attributes)}."
            )
        x, y = (np.array(each, float).ravel() for each in np.broadcast_arrays(lon, lat))
        frames.check_places(x, y)
        periods, ordinal = asked or self._answerable.one(period)
        places = Places.at(x, y, periods[0].ordinal)
        places = replace(places, period=np.full(len(x), ordinal, np.int64), given=given)
        return self._answerable.inputs(periods), places

    def _estimate(
        self, inputs: Inputs, asked: Places, question: Question
    ) -> tuple[dict[str, Floats], dict[str, Any]]:
        """Return the bands at places in their periods, and each place's notes as text."""
        bands = BandArrays(self.pollutant, (len(asked),))
        reasons, absent = np.full((2, len(asked)), None)
        for batch in inputs.batches:
            prepared, wanted = batch.prepared, np.flatnonzero(np.isin(asked.period, batch.ordinals))
            for first in range(0, len(wanted), _PLACES_AT_ONCE):
                at = asked[rows := wanted[first : first + _PLACES_AT_ONCE]]
                places = prepared.places(at.lon, at.lat, at.period, given=at.given)
                estimates = prepared.estimate(places, question.level, question.threshold)
                for name, band in estimates.named(self.pollutant).items():
                    bands[name][rows] = band
                reasons[rows] = prepared.reasons(places, estimates)
                for name, where in estimates.absent.items():
                    lacking = rows[where & np.isfinite(estimates.bands["value"])]
                    absent[lacking] = [f"{e}, {name}" if e else name for e in absent[lacking]]
        return bands, {"reason": reasons.tolist(), "absent_covariates": absent.tolist()}


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote, or a version that a service exported."""
    kept = layers.kept()
    with TemporaryDirectory() as scratch:
        return Model(*transfer.read_export(Path(path), Path(scratch), kept.keep, kept.open))
