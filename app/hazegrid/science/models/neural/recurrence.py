"""Training an LSTM with a linear output, in torch."""

import numpy as np
import torch
from torch import Tensor

from hazegrid.science.arrays import Floats
from hazegrid.science.inputs.encoding import standardisation
from hazegrid.science.models.base import State

_SPREAD = 0.25
"""Of the inputs and the target in training. Descent is slow where an extreme sets their scale."""


def train(
    windows: Floats, target: Floats, hidden: int, batch: int, epochs: int, rate: float, seed: int
) -> State:
    """Train on windows of (rows, periods, inputs). Return weights laid out as `torch.nn.LSTM`'s."""
    random = np.random.default_rng(seed)
    cell = torch.nn.LSTM(windows.shape[2], hidden, batch_first=True)
    head = torch.nn.Linear(hidden, 1)
    weights = [*cell.parameters(), *head.parameters()]
    with torch.no_grad():
        # From our own generator: torch's is shared with the other folds' threads.
        for weight in weights:
            weight.copy_(torch.from_numpy(random.uniform(-1, 1, weight.shape) / np.sqrt(hidden)))
    centre, scale = standardisation(windows.reshape(-1, windows.shape[2]))
    scale, mean, unit = scale * _SPREAD, target.mean(), target.std() / _SPREAD or 1
    standard = (windows - centre) * scale, (target - mean) / unit
    x, y = (torch.tensor(array, dtype=torch.float32) for array in standard)
    adam = torch.optim.Adam(weights, rate, fused=True)
    for epoch in range(epochs):
        order: Tensor = torch.from_numpy(random.permutation(len(y)))
        for start in range(0, len(y), batch):
            adam.param_groups[0]["lr"] = rate * (1 - (epoch + start / len(y)) / epochs)
            rows = order[start : start + batch]
            loss = (head(cell(x[rows])[0][:, -1])[:, 0] - y[rows]).square().mean()
            adam.zero_grad()
            torch.autograd.backward(loss)
            adam.step()
    names = "input", "recurrent", "input_bias", "recurrent_bias", "output", "output_bias"
    state = {name: weight.detach().numpy() for name, weight in zip(names, weights, strict=True)}
    # The weights take over the standardisation.
    state["input"] *= scale
    state["input_bias"] -= state["input"] @ centre
    state["output"] *= unit
    state["output_bias"][:] = state["output_bias"] * unit + mean
    return state
