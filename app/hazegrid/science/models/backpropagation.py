"""Training a network of one hidden layer in torch, by the two rules that Wang et al. use."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from hazegrid.science.arrays import Bools, Floats

_JACOBIAN_ROWS = 8192


@dataclass(frozen=True)
class Network:
    """The shape of a network whose weights are one flat vector."""

    inputs: int
    hidden: int
    activation: Literal["logistic", "tanh"]

    def initial(self, random: np.random.Generator) -> Tensor:
        parts = [
            random.normal(0, self.inputs**-0.5, self.inputs * self.hidden),
            random.normal(0, 0.5, self.hidden),
            random.normal(0, 0.1, self.hidden),
            np.zeros(1),
        ]
        return torch.from_numpy(np.concatenate(parts))

    def unpack(self, weights: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        sizes = [self.inputs * self.hidden, self.hidden, self.hidden, 1]
        matrix, bias, output, output_bias = torch.split(weights, sizes)
        return matrix.view(self.inputs, self.hidden), bias, output, output_bias

    def forward(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the hidden units' activity."""
        matrix, bias, output, output_bias = self.unpack(weights)
        drive = torch.addmm(bias, x, matrix)
        activity = drive.tanh_() if self.activation == "tanh" else drive.sigmoid_()
        return activity @ output + output_bias, activity

    def loss(self, weights: Tensor, x: Tensor, y: Tensor) -> float:
        return float((self.forward(weights, x)[0] - y).square().mean())

    def gradient(self, weights: Tensor, x: Tensor, y: Tensor) -> tuple[float, Tensor]:
        """The mean squared error and its gradient. By hand: autograd triples a step's time."""
        estimate, activity = self.forward(weights, x)
        error = estimate - y
        back = self._slopes(weights, activity) * error[:, None]
        parts = [(x.T @ back).ravel(), back.sum(0), error @ activity, error.sum(0, keepdim=True)]
        return float(error @ error) / len(y), torch.cat(parts) * (2 / len(y))

    def jacobian(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and its derivative by each weight."""
        estimate, activity = self.forward(weights, x)
        slopes = self._slopes(weights, activity)
        by_matrix = (x[:, :, None] * slopes[:, None, :]).flatten(1)
        return estimate, torch.cat([by_matrix, slopes, activity, x.new_ones(len(x), 1)], dim=1)

    def _slopes(self, weights: Tensor, activity: Tensor) -> Tensor:
        slope = 1 - activity.square() if self.activation == "tanh" else activity * (1 - activity)
        return slope * self.unpack(weights)[2]


def momentum_descent(network: Network, weights: Tensor, x: Tensor, y: Tensor) -> Iterator[Tensor]:
    """Momentum 0.9, from a rate of 0.05 that grows while the loss falls (`traingdx`)."""
    rate, step = 0.05, torch.zeros_like(weights)
    loss, gradient = network.gradient(weights, x, y)
    while True:
        step = 0.9 * step - 0.1 * rate * gradient
        new_loss, new_gradient = network.gradient(weights + step, x, y)
        if new_loss <= 1.04 * loss:
            rate *= 1.05 if new_loss < loss else 1
            weights, loss, gradient = weights + step, new_loss, new_gradient
        else:
            rate, step = rate * 0.7, torch.zeros_like(weights)
        yield weights


def levenberg_marquardt(
    network: Network, weights: Tensor, x: Tensor, y: Tensor
) -> Iterator[Tensor]:
    """Damped Gauss-Newton steps, until no damping lowers the loss (`trainlm`)."""
    damping, loss = 1.0, network.loss(weights, x, y)
    identity = torch.eye(len(weights), dtype=weights.dtype)
    while True:
        curvature, slope = torch.zeros_like(identity), torch.zeros_like(weights)
        for start in range(0, len(y), _JACOBIAN_ROWS):
            rows = slice(start, start + _JACOBIAN_ROWS)
            estimate, jacobian = network.jacobian(weights, x[rows])
            curvature += jacobian.T @ jacobian
            slope += (estimate - y[rows]) @ jacobian
        while True:
            trial = weights - torch.linalg.solve(
                curvature / len(y) + damping * identity, slope / len(y)
            )
            if (new_loss := network.loss(trial, x, y)) < loss:
                break
            damping *= 10
            if damping > 1e10:
                return
        weights, loss, damping = trial, new_loss, max(damping / 10, 1e-10)
        yield weights


def train(
    network: Network,
    inputs: Floats,
    target: Floats,
    stopping: Bools,
    *,
    optimiser: Literal["momentum", "lm"],
    epochs: int,
    patience: int,
    random: np.random.Generator,
) -> list[Floats]:
    """The weights that did best on the stopping rows, or on all rows if there are none."""
    checked = stopping if stopping.any() else ~stopping
    x, y = torch.from_numpy(inputs[~stopping]), torch.from_numpy(target[~stopping])
    check_x, check_y = torch.from_numpy(inputs[checked]), torch.from_numpy(target[checked])
    # Momentum rings for dozens of steps, so six checks of single steps would stop it at once.
    rule, stride = (momentum_descent, 50) if optimiser == "momentum" else (levenberg_marquardt, 1)

    best = network.initial(random)
    lowest, best_epoch = network.loss(best, check_x, check_y), 0
    for epoch, weights in enumerate(islice(rule(network, best, x, y), epochs), start=1):
        if (loss := network.loss(weights, check_x, check_y)) < lowest:
            best, lowest, best_epoch = weights, loss, epoch
        elif epoch - best_epoch >= patience * stride:
            break
    return [part.numpy().copy() for part in network.unpack(best)]
