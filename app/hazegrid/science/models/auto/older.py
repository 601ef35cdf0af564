"""States of `auto` in formats 3 and 4, completed so that their trained periods answer as before."""

import numpy as np

from hazegrid.science.inputs.samples import Readings
from hazegrid.science.models.auto.excess import ordinary_range
from hazegrid.science.models.base import State


def completed(state: State, readings: Readings) -> State:
    """Return the state with what format 5 added. `readings` are those that it was fitted to."""
    # With the empty days, since the means of the trained months hold them.
    periods = np.arange(readings.period.min(), readings.period.max() + 1)
    added: State = {"ordinary": ordinary_range(readings) | {"periods": periods}}
    added |= {"peak": np.array([np.inf]), "epochs": np.array([1])}
    added["inputs"] = state["inputs"] | {"shift": np.empty(0)}
    if slopes := state.get("slopes"):
        added["slopes"] = slopes | {"beyond": np.zeros_like(slopes["slope"])}
    return state | added
