"""Sensors in a validation: what they show at held-out monitors, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from hazegrid.science.arrays import Bools, Floats, Ints, distinct_places
from hazegrid.science.geo.earth import RADIUS_KM
from hazegrid.science.inputs.columns import Covariates
from hazegrid.science.inputs.samples import Places, Readings, evenly
from hazegrid.science.models.base import Predictor
from hazegrid.science.sensors.correction import Correction
from hazegrid.science.sensors.fusion import Differences, Kernel, SensorSignal, Trust, fused
from hazegrid.science.sensors.instruments import Instruments
from hazegrid.science.time.periods import Traits

COLOCATED_KM = 0.1
KERNELS = [
    Kernel(range_km=km, noise=noise)
    for km, noise in ((160, 0.15), (160, 0.03), (160, 0.75), (20, 0.05))
]
"""Validation chooses among these, and the first serves where it cannot."""

_SHARES = 0.8, 1, 0.6, 0.4, 0.2, 0
_JUDGED_ROWS = 100_000


@dataclass(frozen=True)
class AtHeldOut:
    """What the sensors show at a fold's held-out rows, by each of the `KERNELS`."""

    shift: float
    signals: list[SensorSignal]
    without_colocated: list[SensorSignal] | None
    """The same without the sensors at the held-out monitors, if there are any."""


@dataclass(frozen=True, eq=False)
class TrainingSensors:
    instruments: Instruments
    station: Ints
    """For each site, the number of the monitor whose proxy it is, or NO_STATION."""
    covariates: Covariates
    traits: Traits

    def correction(self, readings: Readings) -> Correction:
        """Fit the makes' responses to the monitors' readings."""
        return Correction.fit(self.instruments, self.instruments.beside(readings))

    def in_fold(
        self, predictor: Predictor, variables: Sequence[str], known: Readings, held_out: Places
    ) -> AtHeldOut:
        """Correct the sensors by the `known` readings alone. Drop held-out stations' proxies."""
        sensors = self.instruments.only(
            ~np.isin(self.station, np.setdiff1d(held_out.station, known.station))
        )
        monitors = sensors.beside(known)
        corrected = Correction.fit(sensors, monitors)(sensors, monitors, self.traits)
        wanted = np.isin(sensors.periods, held_out.period)
        used = [each for each in self.covariates.variables if each.name in variables]
        covariates = replace(self.covariates, variables=used)
        estimates = predictor.table(covariates, sensors.places, sensors.periods[wanted])
        rows, site = distinct_places(held_out.lon, held_out.lat)
        points, periods = held_out.points[rows], sensors.periods[wanted]
        row = site * len(periods) + np.searchsorted(periods, held_out.period)

        def signals_of(sites: Bools) -> list[SensorSignal]:
            differences = Differences.of(corrected, monitors, wanted, estimates, sites)
            found = differences.at(points, periods[None], list(map(differences.field, KERNELS)))
            return [
                SensorSignal(*(table[row].astype(np.float32) for table in each)) for each in found
            ]

        is_apart = KDTree(points).query(sensors.points)[0] > COLOCATED_KM / RADIUS_KM
        without = None if is_apart.all() else signals_of(is_apart)
        return AtHeldOut(corrected.shift, signals_of(np.ones(len(sensors), bool)), without)


@dataclass(frozen=True)
class TrustLosses:
    """The error of each choice of a kernel and a share, on some held-out rows."""

    rows: Ints
    losses: Floats
    """(choices, rows)."""

    @classmethod
    def of(
        cls, observed: Floats, folds: Sequence[tuple[Ints, dict[str, Floats], AtHeldOut]]
    ) -> "TrustLosses":
        """Each fold has its rows, the bands of the monitors alone, and what the sensors show."""
        rows, losses = [np.empty(0, np.int64)], [np.empty((len(KERNELS) * len(_SHARES), 0))]
        for held, bands, sensors in folds:
            some = evenly(len(held), _JUDGED_ROWS // len(folds) + 1)
            alone = {name: band[some] for name, band in bands.items()}
            # A place on a map may or may not have a sensor.
            for by_kernel in (sensors.signals, sensors.without_colocated or sensors.signals):
                signals = [SensorSignal(*(table[some] for table in each)) for each in by_kernel]
                estimates = [
                    fused(alone, signals[number], _trust(number, share), sensors.shift)["value"]
                    for number, share in product(range(len(KERNELS)), _SHARES)
                ]
                # Relative to the level, so that a few days of smoke do not decide alone.
                squares = (estimates - observed[held[some]]) ** 2 / (alone["value"] + sensors.shift)
                rows, losses = [*rows, held[some]], [*losses, np.nan_to_num(squares)]
        return cls(np.concatenate(rows), np.hstack(losses))

    def best(self, without: Ints | None = None) -> tuple[int, Trust]:
        """Return the kernel's number and the trust that did best, on all rows but some."""
        counted = np.ones(len(self.rows)) if without is None else ~np.isin(self.rows, without)
        number, share = divmod(int((self.losses @ counted).argmin()), len(_SHARES))
        return number, _trust(number, _SHARES[share])


def _trust(number: int, share: float) -> Trust:
    return Trust(**dict(KERNELS[number]), share=share)
