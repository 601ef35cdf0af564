"""The compiled walk through a flattened forest."""

import numba
import numpy as np
from numpy.typing import NDArray

from hazegrid.science.arrays import Floats, Ints


# Serial: concurrent parallel kernels abort the process where OpenMP is absent.
@numba.njit(nogil=True, cache=True)
def mean_of_trees(
    inputs: NDArray[np.float32],
    roots: Ints,
    feature: NDArray[np.int16],
    right: NDArray[np.int32],
    number: Floats,
) -> Floats:
    total = np.zeros(len(inputs))
    # A tree at a time, so that its nodes stay in the processor's cache.
    for root in roots:
        for row in range(len(inputs)):
            node = root
            while feature[node] >= 0:
                node = (
                    node + 1 if inputs[row, feature[node]] <= number[node] else root + right[node]
                )
            total[row] += number[node]
    return total / len(roots)
