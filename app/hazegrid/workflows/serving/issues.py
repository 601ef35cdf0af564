"""A version's forecasts at the stations, from what was known at the end of one period."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hazegrid.errors import Invalid
from hazegrid.science.forecasts.outlook import Outlook
from hazegrid.science.forecasts.past import TIMESCALES, Past
from hazegrid.science.inputs import sources
from hazegrid.science.inputs.samples import Readings
from hazegrid.science.inputs.sources import Source
from hazegrid.science.time import quorum
from hazegrid.science.time.periods import Period
from hazegrid.store.database import Connection
from hazegrid.store.models import version_files
from hazegrid.workflows.catalogue.forecast_inputs import KnownLayers
from hazegrid.workflows.catalogue.network import COLUMNS, Network
from hazegrid.workflows.runtime.fields import digest
from hazegrid.workflows.serving.current_layers import check_variables
from hazegrid.workflows.serving.loading import Version


@dataclass(frozen=True, eq=False)
class Issue:
    """The stations' forecasts for the periods after `issued`. They stand in for readings."""

    issued: Period
    outlook: Outlook
    network: Network
    layers: dict[int, dict[str, Source]]
    """As they were known then, by period ordinal and variable."""

    @classmethod
    def read(cls, connection: Connection, version: Version, issued: Period) -> "Issue":
        """Forecast all leads, or refuse. Each reading has the finding that it had when it came."""
        manifest, table = version.manifest, version.readings.table
        forecaster = version.model.forecaster
        assert forecaster
        window = [
            issued.shifted(-back) for back in reversed(range(TIMESCALES[issued.length].window))
        ]
        checked = Network.current(connection, manifest, window, table.checked_station_ids, "causal")
        network = version.on_its_basis(connection, checked.only(table.members), window)
        reported = network.reporting.get(issued.ordinal, 0)
        usual = quorum.usual_stations(issued, network.reporting, version.usual_stations)
        if reported < usual / 2:
            raise Invalid(
                f"Too little data to issue a forecast at {issued}: {reported} of the stations of "
                f"{manifest.reference} have a value that passed, under half its usual {usual:g}. "
                "Import the period's readings, or give an earlier `issued`.",
                cause="too_few_readings",
            )
        varying = [each for each in manifest.variables if each.name in version.varying]
        check_variables(connection, version, varying)
        names = {*(variable.name for variable in varying), *(run.name for run in forecaster.runs)}
        known = KnownLayers.read(
            connection, sorted(names), issued, manifest.utc_offset, version.open_raster, manifest
        )
        past = Past.of(network.readings, issued.ordinal, issued.length, known.at)
        (outlook,) = Outlook.issued(forecaster, past, np.array([issued.ordinal]))
        earlier = window[len(window) - version.kind.needs.history :]
        ordinals = [*(period.ordinal for period in earlier), *outlook.periods.tolist()]
        layers = {each: _layers(version, known, each, issued) for each in ordinals}
        rows = _as_rows(outlook.readings, network.station_ids, issued)
        return cls(issued, outlook, Network(pl.concat([network.of(earlier).table, rows])), layers)

    def of(self, periods: Sequence[Period]) -> Network:
        """Return the readings and the forecasts of some periods, which are in order."""
        return self.network.of(periods)

    @cached_property
    def reporting(self) -> Counter[int]:
        return Counter(self.network.reporting)

    @cached_property
    def key(self) -> str:
        """A hash of the forecasts and their intervals."""
        return digest([str(self.issued), np.array(self.outlook.forecast).round(4).tobytes().hex()])

    @property
    def nbytes(self) -> int:
        return self.network.nbytes


def _layers(version: Version, known: KnownLayers, period: int, issued: Period) -> dict[str, Source]:
    """Return a period's layers as known then. One coarser than all trained ones is absent."""
    found = dict(next(iter(version.trained_layers.values())))
    for name in version.varying:
        source = known.source(name, period, issued.ordinal)
        is_coarser = sources.coarseness(source.origin) > version.coarsest[name]
        found[name] = sources.NO_LAYER if is_coarser else source
    return found


def _as_rows(forecasts: Readings, station_ids: list[str], issued: Period) -> pl.DataFrame:
    rows = pl.DataFrame({name: getattr(forecasts, name) for name in ("lon", "lat", "value")})
    labels = {n: str(issued.shifted(n - issued.ordinal)) for n in set(forecasts.period.tolist())}
    rows = rows.with_columns(
        station_id=pl.Series(station_ids)[forecasts.station], ordinal=forecasts.period
    )
    period = pl.col("ordinal").replace_strict(labels, return_dtype=pl.String)
    return version_files.as_passed(rows.with_columns(period=period).select(COLUMNS))


def coming(version: Version, issued: Period) -> list[Period]:
    """Return the periods up to the version's horizon. Without one, `check` refuses the next."""
    return [issued.shifted(lead) for lead in range(1, (version.manifest.horizon or 1) + 1)]


def check(version: Version, issued: Period, period: Period) -> None:
    """Refuse a forecast that the version cannot give, before anything is read."""
    name, horizon = version.manifest.reference, version.manifest.horizon
    last = version.periods_read[-1]
    if period.length != issued.length:
        raise Invalid(
            f"{period} reaches past {issued}, and {name} forecasts only {last.length}s.",
            cause="no_forecast",
        )
    if not horizon:
        raise Invalid(f"{name} gives no forecasts. Train it with a `horizon`.", cause="no_forecast")
    if issued.ordinal < last.ordinal:
        raise Invalid(
            f"{name} was trained up to {last}, so a forecast that is issued at {issued} would draw "
            "on what came later. Give a later `issued`, or train a version that ends by then.",
            cause="no_forecast",
        )
    if (lead := period.ordinal - issued.ordinal) > horizon:
        raise Invalid(
            f"{period} is {lead} {last.length}s after {issued}, "
            f"and the `horizon` of {name} is {horizon}.",
            cause="no_forecast",
        )
