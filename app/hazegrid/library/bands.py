"""The arrays that collect a result's bands, batch by batch."""

import numpy as np

from hazegrid.science.arrays import Floats


class BandArrays(dict[str, Floats]):
    """Arrays of one shape, by band. Each is made when it is first asked for."""

    def __init__(self, pollutant: str, shape: tuple[int, ...]) -> None:
        super().__init__({pollutant: np.full(shape, np.nan)})
        self._shape = shape

    def __missing__(self, name: str) -> Floats:
        # Only a period with an extreme has `unconfirmed`. In the others it is zero.
        self[name] = np.full(self._shape, 0.0 if name == "unconfirmed" else np.nan)
        return self[name]
