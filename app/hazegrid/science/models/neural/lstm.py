"""The LSTM of Yang et al. (2024), fed only what is known where there is no station."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from pydantic import Field
from scipy.special import expit

from hazegrid.errors import Invalid
from hazegrid.science.arrays import Floats, product
from hazegrid.science.inputs import encoding, lag
from hazegrid.science.inputs.needs import Needs
from hazegrid.science.inputs.samples import Places, Readings
from hazegrid.science.models.base import Bands, ModelKind, NeighbourCount, Predictor, State

_BATCHES, _EPOCHS, _STEPS = (72, 192), 25, 1400


class Lstm(ModelKind):
    """An LSTM over a window of periods, each with its covariates and its SLV."""

    name = "lstm"

    window: int = Field(3, ge=1, le=60, description="Consecutive periods")
    lead: int = Field(0, ge=0, le=12, description="Periods from the window's end to the target")
    hidden: int = Field(50, ge=1, le=512)
    batch: int | None = Field(None, ge=1, le=100_000, description="By default 72 to 192, by rows")
    epochs: int | None = Field(None, ge=1, le=10_000, description="By default 25, or fewer by rows")
    learning_rate: float = Field(0.01, gt=0, le=1, description="Adam's, falling evenly to zero")
    k: NeighbourCount = lag.DEFAULT_K

    @property
    def needs(self) -> Needs:
        return Needs(readings=True, lags=tuple(reversed(range(self.lead, self.lead + self.window))))

    def schedule(self, rows: int) -> tuple[int, int]:
        """Return the batch size and the epochs.

        With many rows, the batches grow and then the epochs fall, to keep to about `_STEPS` steps.
        """
        batch = self.batch or int(np.clip(_EPOCHS * rows // _STEPS, *_BATCHES))
        return batch, self.epochs or min(math.ceil(_STEPS * batch / rows), _EPOCHS)

    def _windows(self, known: encoding.Encoding, readings: Readings) -> Callable[[Places], Floats]:
        """Return the function from places to their inputs, as (places, periods, inputs)."""
        stations, lags = lag.StationIndex(readings), self.needs.lags

        def design(back: int) -> encoding.Design:
            return encoding.Design(known, readings.columns, wanted=lambda c: c.lag == back, spare=1)

        designs = list(map(design, lags))

        def windows(places: Places) -> Floats:
            inputs = np.stack([each(places) for each in designs], axis=1)
            for step, back in enumerate(lags):
                inputs[:, step, -1] = stations.slv(places, self.k, back)
            return inputs

        return windows

    def method(self, fitted: Mapping[str, Any]) -> str:
        return f"a long short-term memory network over {self.window} periods (Yang et al. 2024)"

    def fit(self, rows: Readings, readings: Readings, seed: int) -> State:
        # Imported here so that serving needs no torch.
        from hazegrid.science.models.neural import recurrence

        known = encoding.fit(rows)
        windows = self._windows(known, readings)(rows)
        if not (whole := np.isfinite(windows).all(axis=(1, 2))).any():
            raise Invalid(
                f"No window of {self.window} periods is left to train on without a gap. "
                "Add periods, shorten `params.window`, or validate by another scheme than time."
            )
        windows, value = windows[whole], rows.value[whole]
        low, span = windows.min(axis=(0, 1)), np.ptp(windows, axis=(0, 1))
        scale = np.divide(1, span, out=np.zeros_like(span), where=span > 1e-9 * np.abs(low))
        x, y = (windows - low) * scale, (value - value.min()) / (np.ptp(value) or 1)
        batch, epochs = self.schedule(len(y))
        weights = recurrence.train(x, y, self.hidden, batch, epochs, self.learning_rate, seed)
        target = np.array([value.min(), np.ptp(value)])
        return {"encoding": known, "low": low, "scale": scale, "target": target, "weights": weights}

    def prepare(self, state: State, readings: Readings, periods: Collection[int]) -> Predictor:
        windows, (lowest, span) = self._windows(state["encoding"], readings), state["target"]

        def predict(places: Places) -> Bands:
            scaled = (windows(places) - state["low"]) * state["scale"]
            return {"value": lowest + span * run(state["weights"], scaled)}

        return Predictor(predict, lag.StationIndex.BYTES_A_READING * len(readings))


def run(weights: State, windows: Floats) -> Floats:
    """Return the network's output for each window of (places, periods, inputs)."""
    size, bias = weights["recurrent"].shape[1], weights["input_bias"] + weights["recurrent_bias"]
    hidden = memory = np.zeros((len(windows), size))
    for step in windows.swapaxes(0, 1):
        gates = product(step, weights["input"].T) + product(hidden, weights["recurrent"].T) + bias
        admit, keep, new, show = gates.reshape(-1, 4, size).swapaxes(0, 1)
        memory = expit(keep) * memory + expit(admit) * np.tanh(new)
        hidden = expit(show) * np.tanh(memory)
    return np.asarray(product(hidden, weights["output"][0]) + weights["output_bias"])
