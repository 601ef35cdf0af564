"""Training a version's forecasts, and validating them by a replay."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from hazegrid.errors import Invalid, listing
from hazegrid.jobs.handler import Progress
from hazegrid.science import standards
from hazegrid.science.fitting.model import FittedModel
from hazegrid.science.fitting.replay import Replay
from hazegrid.science.forecasts.forecaster import Forecaster
from hazegrid.science.forecasts.past import Past
from hazegrid.science.inputs.samples import Readings
from hazegrid.science.inputs.sources import Source
from hazegrid.science.time.periods import Period
from hazegrid.science.validation.training import Training
from hazegrid.store import layers
from hazegrid.store.models.manifest import Forecasts
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue import particle_basis
from hazegrid.workflows.catalogue.covariate_names import Named
from hazegrid.workflows.catalogue.forecast_inputs import KnownLayers
from hazegrid.workflows.catalogue.network import Network
from hazegrid.workflows.runtime.fields import digest
from hazegrid.workflows.training.training_data import TrainingData


@dataclass(frozen=True)
class ForecastData:
    """The training's readings with the findings that they had when they came, and all the runs."""

    data: TrainingData
    past: Past
    known: KnownLayers
    runs_digest: str

    @classmethod
    def read(cls, storage: Storage, data: TrainingData) -> "ForecastData | None":
        """Return None if the recipe has no `horizon`."""
        if not data.recipe.horizon:
            return None
        if data.sensors_alone:
            raise Invalid("A `horizon` needs monitors, and none has a reading in these periods.")
        periods, ids = data.periods, list(data.station_ids)
        with storage.database.reading() as connection:
            names = [each.name for each in Named.of(connection, data.recipe).of_layers]
            checked_ids = data.table["station_id"].unique().sort().to_list()
            checked = Network.current(connection, data.quantity, periods, checked_ids, "causal")
            network = particle_basis.on_one_basis(
                connection, data.recipe.pollutant, checked.only(ids), periods, periods[-1]
            )
            known = KnownLayers.read(
                connection, names, periods[0], data.utc_offset, data.open_raster, data.quantity
            )
            runs = digest(sorted(layers.of_runs(connection, known.runs.names)))
        station = network.rows["station_id"].replace_strict(ids, range(len(ids))).to_numpy()
        readings = Readings.of_rows(network.rows, station)
        return cls(
            data, Past.of(readings, periods[-1].ordinal, periods[0].length, known.at), known, runs
        )

    def fitted(
        self, progress: Progress, training: Training, model: FittedModel
    ) -> tuple[FittedModel, Forecasts]:
        """Return the model with its forecaster, and what the manifest says of that."""
        data, known, first = self.data, self.known, self.data.periods[0]
        horizon, covariates = data.recipe.horizon or 0, data.covariates(data.kind)
        threshold = standards.usual_limits(first.length, data.quantity)[0]
        trained = data.layers[str(first)]

        def as_known(period: int, issued: int) -> dict[str, Source]:
            return trained | {
                name: known.source(name, period, issued) for name in covariates.varying
            }

        replay = Replay(
            training, self.past, horizon, known.with_runs, covariates, as_known, threshold
        )
        by_lead = replay.by_lead(
            model, lambda share: progress(0.95 + 0.02 * share, "Replaying forecasts")
        )
        forecaster = Forecaster.fit(self.past, horizon, known.with_runs)
        first_issue = replay.last_fitted and Period(first.length, replay.last_fitted)
        return replace(model, forecaster=forecaster), Forecasts(
            runs=[each.name for each in forecaster.runs],
            raw_layer=next((each.name for each in forecaster.runs if each.is_pollutant), None),
            replayed=f"{first_issue}..{data.periods[-1]}" if first_issue else None,
            threshold=threshold,
            by_lead=by_lead,
        )


def warnings(forecasts: Forecasts | None, like: Period) -> Iterator[str]:
    """Yield a sentence if the replay was not possible, or some leads did badly in it."""
    if not forecasts:
        return
    if not forecasts.by_lead:
        yield "The periods are too few to replay forecasts, so their error is unknown."
    scored = [each for each in forecasts.by_lead if each.at_stations.n]
    if useless := [each.lead for each in scored if not each.at_stations.beats]:
        yield (
            f"At a lead of {_ranges(useless, like)}, the forecasts beat neither "
            "persistence, nor the recent mean, nor a raw layer."
        )
    if narrow := [each.lead for each in scored if (each.at_stations.coverage or 1) < 0.8]:
        yield (
            f"At a lead of {_ranges(narrow, like)}, under 80% of the replayed readings "
            "were in their 90% intervals."
        )


def _ranges(leads: list[int], like: Period) -> str:
    runs = (
        [lead for _, lead in run]
        for _, run in groupby(enumerate(leads), lambda pair: pair[1] - pair[0])
    )
    ranges = listing([f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs])
    return f"{ranges} {like.length}{'s' * (leads != [1])}"
