"""Fits a scorer, by a softmax loss over each case's candidates, starting from the defaults."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats, Indices
from django_recs.engine.ranking.scorer import Scorer

# Candidates kept for each case: its right answers, and a sample of the wrong ones.
SLOTS = 64
MAX_ANSWERS = 16
MIN_CASES = 100
UNITS = 32
BATCH = 64
EPOCHS = 8
# Few cases get more epochs, to make up this many steps.
STEPS = 700
MAX_EPOCHS = 30
LEARNING_RATE = 0.01
# How many purchases it takes to believe that an item had an unusual window.
SURPRISE_DOUBT = 3.0
# A signal that varied less is not magnified: its weight would be wild outside that range.
MIN_SPREAD = 0.3
ABSENT = -1e4


class Examples:
    """Room for ``capacity`` cases, in a few large arrays that go back to the system when freed."""

    def __init__(self, capacity: int, signal_count: int) -> None:
        self.count = 0
        self.signals = np.zeros((capacity, SLOTS, signal_count), np.float32)
        self.targets = np.zeros((capacity, SLOTS), np.float32)
        # The logarithm of how many candidates each slot stands for.
        self.offsets = np.zeros((capacity, SLOTS), np.float32)
        # Each slot's item and cutoff, as one number.
        self.occasions = np.zeros((capacity, SLOTS), np.intp)
        self.random = np.random.default_rng(0)

    def add(
        self, signals: Floats, occasions: Indices, right: NDArray[np.bool_], answers: int
    ) -> None:
        """``answers`` counts the right answers, candidates or not."""
        hits, misses = right.nonzero()[0], (~right).nonzero()[0]
        if not (len(hits) and len(misses)):
            return
        # As in NDCG, a case with many right answers is worth little more than a case with one.
        worth = len(hits) / answers**0.5
        hits = self.random.permutation(hits)[:MAX_ANSWERS]
        sampled = self.random.permutation(misses)[: SLOTS - len(hits)]
        used = len(hits) + len(sampled)
        slots = np.zeros(SLOTS, np.intp)
        slots[: len(hits)], slots[len(hits) : used] = hits, sampled
        targets, offsets = self.targets[self.count], self.offsets[self.count]
        targets[: len(hits)] = worth / len(hits)
        offsets[len(hits) : used], offsets[used:] = np.log(len(misses) / len(sampled)), ABSENT
        self.signals[self.count], self.occasions[self.count] = signals.T[slots], occasions[slots]
        self.count += 1


def gradients(
    parameters: list[Floats], signals: Floats, offsets: Floats, targets: Floats
) -> tuple[list[Floats], Floats]:
    """Of the summed cross-entropy, with the targets that the model expected.

    Signals have shape (cases, slots, signals).
    """
    linear, hidden, bias, output = parameters
    flat = signals.reshape(-1, signals.shape[-1])
    units = flat @ hidden
    units += bias
    np.maximum(units, 0, out=units)
    logits = (flat @ linear + units @ output).reshape(offsets.shape) + offsets
    chances = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -50))
    chances *= (targets.sum(axis=1) / chances.sum(axis=1))[:, None]
    errors = (chances - targets).ravel()
    active = (units > 0) * errors[:, None]
    found = [errors @ flat, flat.T @ active * output, active.sum(axis=0) * output, errors @ units]
    return found, chances


class Adam:
    """Kingma and Ba, arXiv:1412.6980, with a rate that falls to zero. Updates in place."""

    def __init__(self, parameters: list[Floats], steps: int) -> None:
        self._parameters, self._steps, self._taken = parameters, steps, 0
        self._momenta = [np.zeros_like(parameter) for parameter in parameters]
        self._squares = [np.zeros_like(parameter) for parameter in parameters]

    def step(self, found: list[Floats]) -> None:
        self._taken += 1
        rate = LEARNING_RATE * (1 - self._taken / (self._steps + 1))
        rate *= (1 - 0.99**self._taken) ** 0.5 / (1 - 0.9**self._taken)
        for parameter, gradient, momentum, square in zip(
            self._parameters, found, self._momenta, self._squares, strict=True
        ):
            momentum += 0.1 * (gradient - momentum)
            square += 0.01 * (gradient * gradient - square)
            parameter -= rate * momentum / (np.sqrt(square) + 1e-6)


def fit(
    examples: Examples, default: Scorer, shrinkage: float, progress: Callable[[], None]
) -> Scorer:
    """Uses up the examples. ``shrinkage`` pulls towards the defaults, against the summed loss."""
    count = examples.count
    if count < MIN_CASES:
        return default
    signals, targets = examples.signals[:count], examples.targets[:count]
    targets /= targets.sum() / count
    offsets = examples.offsets[:count] + signals @ default.linear
    mean, scale = _standardise(signals.reshape(-1, signals.shape[-1]))
    occasions = np.unique(examples.occasions[:count], return_inverse=True)[1].reshape(targets.shape)
    linear, hidden, bias, output = _descend(
        signals, offsets, targets, occasions, shrinkage, progress
    )
    hidden = np.ascontiguousarray(hidden.T * scale)
    return Scorer(
        linear=default.linear + linear * scale,
        hidden=hidden,
        bias=(bias - hidden @ mean)[:, None],
        output=output,
    )


def _standardise(columns: Floats) -> tuple[Floats, Floats]:
    """In place. Returns what was subtracted, and what the rest was multiplied by."""
    mean = columns.mean(axis=0, dtype=np.float64).astype(np.float32)
    columns -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
    # A signal that never varied keeps its default weight.
    scale = np.where(spread > 1e-3, 1 / np.maximum(spread, MIN_SPREAD), 0).astype(np.float32)
    columns *= scale
    return mean, scale


def _descend(
    signals: Floats,
    offsets: Floats,
    targets: Floats,
    occasions: Indices,
    shrinkage: float,
    progress: Callable[[], None],
) -> list[Floats]:
    count, _, width = signals.shape
    random = np.random.default_rng(0)
    parameters = [
        np.zeros(width, np.float32),
        random.standard_normal((width, UNITS), np.float32) / np.float32(width**0.5),
        np.zeros(UNITS, np.float32),
        np.zeros(UNITS, np.float32),
    ]
    batches = max(count // BATCH, 1)
    epochs = min(max(EPOCHS, STEPS // batches), MAX_EPOCHS)
    adam = Adam(parameters, epochs * batches)
    # A promotion makes one item sell in one window, for no reason that the signals show. Each
    # occasion gets a factor of its own to absorb that, or the weights would learn it by heart.
    bought = np.bincount(occasions.ravel(), targets.ravel())
    surprise, expected = np.ones(len(bought)), np.zeros_like(targets)
    for _ in range(epochs):
        progress()
        shifted = offsets + np.log(surprise, dtype=np.float32)[occasions]
        for batch in np.array_split(random.permutation(count), batches):
            found, expected[batch] = gradients(
                parameters, signals[batch], shifted[batch], targets[batch]
            )
            adam.step(
                [
                    gradient / len(batch) + shrinkage / count * parameter
                    for gradient, parameter in zip(found, parameters, strict=True)
                ]
            )
        foreseen = np.bincount(occasions.ravel(), expected.ravel()) / surprise
        surprise = (bought + SURPRISE_DOUBT) / (foreseen + SURPRISE_DOUBT)
    return parameters
