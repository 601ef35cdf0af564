"""Running folds, for training and for analyses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from hazegrid.science.pool import Pool
from hazegrid.science.validation import held_out
from hazegrid.science.validation.folds import Split
from hazegrid.science.validation.held_out import HeldOut
from hazegrid.science.validation.training import Training

Progress = Callable[[float, str], None]
"""Is told the share that is done, and what is being done."""


@dataclass(frozen=True)
class Trial:
    label: str
    training: Training
    split: Split
    shuffle: bool = False


def run_trials(pool: Pool, trials: Sequence[Trial], progress: Progress) -> list[list[HeldOut]]:
    """Run and return each trial's folds. Progress goes from 0.05 to 0.9."""
    chosen = [held_out.scored_folds(trial.training, trial.split) for trial in trials]
    shared = {each: pool.share(each) for each in {trial.training for trial in trials}}
    tasks = (
        partial(held_out.run_fold, shared[trial.training], trial.split, fold, trial.shuffle)
        for trial, folds in zip(trials, chosen, strict=True)
        for fold in folds
    )
    # A fold copies its readings once, and the kind's own tables are about half as large again.
    largest = max((each.nbytes for each in shared), default=1)
    outcomes, total = pool.in_order(tasks, largest * 3 // 2), sum(map(len, chosen))
    results: list[list[HeldOut]] = []
    for trial, folds in zip(trials, chosen, strict=True):
        results.append([])
        for number in range(1, len(folds) + 1):
            step = f"by {trial.split.scheme.scheme}: fold {number} of {len(folds)}"
            progress(0.05 + 0.85 * sum(map(len, results)) / total, f"{trial.label} {step}")
            results[-1].append(next(outcomes))
    for training in (each for each in shared if each.sensors):
        chosen_folds = [f for t, f in zip(trials, results, strict=True) if t.training is training]
        losses = held_out.trust_losses(training, [fold for each in chosen_folds for fold in each])
        for each in chosen_folds:
            each[:] = (held_out.with_sensors(fold, losses) for fold in each)
    return results
