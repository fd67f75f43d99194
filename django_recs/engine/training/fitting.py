"""Fits a scorer, by a softmax loss over each case's candidates, starting from the defaults.

Some buyers are held back from each network, and their orders decide how far it is trusted.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats, Indices
from django_recs.engine.ranking.scorer import Scorer

# The candidates that a case keeps, and the most right answers among them.
SLOTS, MAX_ANSWERS = 48, 12
# With fewer cases, those that are held back could prove nothing.
MIN_CASES = 100
# Each network holds back one buyer in so many.
FOLDS = 6
# A gain on the held-back cases counts only beyond so many standard errors.
DOUBT = 1.5
# A purchase at this place in a list counts a quarter as much as one at the top.
TOP = 10
# Several small networks are fitted and averaged, so that the result owes less to chance.
NETWORKS = 3
UNITS = 16
BATCH = 64
EPOCHS = 5
# Few cases get more epochs, to make up this many steps.
STEPS = 400
MAX_EPOCHS = 30
LEARNING_RATE = 0.015
# How many purchases it takes to believe that an item had an unusual window.
WINDOW_BIAS_SHRINKAGE = 2.0
# A feature that varied less is not magnified: its weight would be wild outside that range.
MIN_SPREAD = 0.3
ABSENT = -1e4


class Examples:
    """Cases to learn from, in a few large arrays that go back to the system when freed.

    Each case keeps ``SLOTS`` of its candidates: its right answers, and a sample of the wrong ones.
    """

    def __init__(self, capacity: int, feature_count: int) -> None:
        self.count = 0
        self.features = np.zeros((capacity, feature_count, SLOTS), np.float32)
        self.targets = np.zeros((capacity, SLOTS), np.float32)
        # The logarithm of how many candidates each slot stands for.
        self.offsets = np.zeros((capacity, SLOTS), np.float32)
        # Each slot's item and cutoff, as one number.
        self.item_windows = np.zeros((capacity, SLOTS), np.intp)
        self.buyers = np.zeros(capacity, np.intp)
        self.random = np.random.default_rng(0)

    def add(
        self,
        features: Floats,
        item_windows: Indices,
        right: NDArray[np.bool_],
        answers: int,
        buyer: int,
    ) -> None:
        """Some candidates are right, and some not. ``answers`` counts all the right answers."""
        hits, misses = right.nonzero()[0], (~right).nonzero()[0]
        # As in NDCG, a case with many right answers is worth little more than a case with one.
        worth = len(hits) / answers**0.5
        hits = self.random.permutation(hits)[:MAX_ANSWERS]
        slots = np.zeros(SLOTS, np.intp)
        sampled = self.random.permutation(misses)[: SLOTS - len(hits)]
        used = len(hits) + len(sampled)
        slots[: len(hits)], slots[len(hits) : used] = hits, sampled
        targets, offsets = self.targets[self.count], self.offsets[self.count]
        targets[: len(hits)] = worth / len(hits)
        offsets[len(hits) : used], offsets[used:] = np.log(len(misses) / len(sampled)), ABSENT
        self.features[self.count] = features.take(slots, axis=1)
        self.item_windows[self.count], self.buyers[self.count] = item_windows[slots], buyer
        self.count += 1


def _forward(parameters: list[Floats], features: Floats) -> tuple[Floats, Floats]:
    """What each network adds to the scores, in shape (cases, networks, slots), and its units.

    Each case is multiplied on its own, which is too little work for BLAS to wake its threads.
    """
    linear, hidden, output = parameters
    units = hidden.reshape(NETWORKS * UNITS, -1) @ features
    units = np.maximum(units, 0, out=units).reshape(len(features), NETWORKS, UNITS, -1)
    return linear @ features + (output[:, None] @ units)[:, :, 0], units


def gradients(
    parameters: list[Floats], features: Floats, offsets: Floats, targets: Floats
) -> tuple[list[Floats], Floats]:
    """The gradients of the summed cross-entropy, and the targets that the networks expected.

    Features have shape (cases, features, slots), and targets (cases, networks, slots).
    """
    _, hidden, output = parameters
    logits, units = _forward(parameters, features)
    logits += offsets
    chances = np.exp(np.maximum(logits - logits.max(axis=2, keepdims=True), -50))
    chances *= targets.sum(axis=2, keepdims=True) / chances.sum(axis=2, keepdims=True)
    errors, by_slot = chances - targets, features.transpose(0, 2, 1)
    active = np.multiply(units > 0, errors[:, :, None], out=units)
    of_units = (active.reshape(len(features), NETWORKS * UNITS, -1) @ by_slot).sum(axis=0)
    of_units = of_units.reshape(hidden.shape)
    of_linear, of_output = (errors @ by_slot).sum(axis=0), (of_units * hidden).sum(axis=2)
    return [of_linear, of_units * output[:, :, None], of_output], chances


class Adam:
    """Gradient descent in place (Kingma and Ba, arXiv:1412.6980), at a rate that falls to zero."""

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
    features, targets = examples.features[:count], examples.targets[:count]
    targets /= targets.sum() / count
    by_default = default.linear @ features
    features, mean, scale = _standardised(features)
    item_windows = np.unique(examples.item_windows[:count], return_inverse=True)[1]
    buyers = np.unique(examples.buyers[:count], return_inverse=True)[1]
    # Shape (cases, networks, 1).
    is_held_back = (buyers[:, None] % FOLDS == np.arange(NETWORKS))[:, :, None]
    networks = _descend(
        features,
        examples.offsets[:count] + by_default,
        targets[:, None] * ~is_held_back,
        item_windows.reshape(targets.shape),
        # Cases with many right answers each tell more, and need less of it.
        shrinkage / np.count_nonzero(targets),
        progress,
    )
    changes = (_forward(networks, features)[0] * is_held_back).sum(axis=1)
    trust = _trust(examples, by_default, changes, buyers)
    if not trust:
        return default
    # Side by side, they are one wider network.
    linears, hidden, output = networks
    hidden, varied = np.concatenate(hidden), scale > 0
    linear, weights = default.linear.copy(), np.zeros((len(hidden), len(scale)), np.float32)
    linear[varied] += trust * linears[:, :-1].mean(axis=0) * scale[varied]
    weights[:, varied] = hidden[:, :-1] * scale[varied]
    return Scorer(
        task=default.task,
        linear=linear,
        hidden=weights,
        bias=(hidden[:, -1] - weights @ mean)[:, None],
        output=output.ravel() * (trust / NETWORKS),
    )


def _trust(examples: Examples, by_default: Floats, changes: Floats, buyers: Indices) -> float:
    """How much of the learnt ``changes`` to the scores the held-back buyers bear out, from 0 to 1.

    It goes by how near the top their purchases come. The loss would also reward a change that only
    makes the scores more or less sure of themselves.
    """
    case, slot = examples.targets[: len(buyers)].nonzero()
    # How many candidates each slot of a purchase's case stands for.
    candidates, worth = np.exp(examples.offsets[case]), examples.targets[case, slot]

    def gains(trust: float) -> NDArray[np.float64]:
        scores = by_default + np.float32(trust) * changes
        own = scores[case, slot, None]
        above = np.einsum("ij,ij->i", candidates, (np.sign(scores[case] - own) + 1) / 2)
        return np.bincount(buyers[case], worth / (1 + above / TOP) ** 2).astype(np.float64)

    def proven_gain(trust: float) -> float:
        gained = gains(trust) - untrusting
        return float(gained.sum() - DOUBT * gained.std() * len(gained) ** 0.5)

    untrusting = gains(0)
    # Averaged, the networks err less than each did alone, so their best share is taken further.
    return min(1.0, 1.25 * max((fifths / 5 for fifths in range(6)), key=proven_gain))


def _standardised(features: Floats) -> tuple[Floats, Floats, Floats]:
    """Those features that varied, with each feature's mean and the factor that it was scaled by.

    One that never varied has a factor of zero, and keeps its default weight. A last feature of
    ones is added, whose weights are the units' biases.
    """
    count = features[:, 0].size
    mean = (features.sum(axis=0).sum(axis=1, dtype=np.float64) / count).astype(np.float32)
    features -= mean[:, None]
    spread = np.sqrt(np.einsum("ijk,ijk->j", features, features) / count)
    scale = np.where(spread > 1e-3, 1 / np.maximum(spread, MIN_SPREAD), 0).astype(np.float32)
    features *= scale[:, None]
    # Any feature is taken once more to make room for the ones, which saves a second large copy.
    varied = features.take([*np.flatnonzero(scale), 0], axis=1)
    varied[:, -1] = 1
    return varied, mean, scale


def _descend(
    features: Floats,
    offsets: Floats,
    targets: Floats,
    item_windows: Indices,
    decay: float,
    progress: Callable[[], None],
) -> list[Floats]:
    """Fits all the networks at once, each to its own targets."""
    random, (count, width, _) = np.random.default_rng(0), features.shape
    hidden = random.standard_normal((NETWORKS, UNITS, width), np.float32) / np.float32(width**0.5)
    parameters = [np.zeros_like(hidden[:, 0]), hidden, np.zeros_like(hidden[:, :, 0])]
    batches = max(count // BATCH, 1)
    epochs = min(max(EPOCHS, STEPS // batches), MAX_EPOCHS)
    adam = Adam(parameters, epochs * batches)
    # A promotion makes one item sell in one window, for no reason that the features show. Each
    # item gets a factor for each window to absorb that, or the weights would learn it by heart.
    bought = np.bincount(item_windows.ravel(), targets.mean(axis=1).ravel())
    item_window_bias, expected = np.ones(len(bought)), np.zeros_like(offsets)
    for _ in range(epochs):
        progress()
        shifted = offsets + np.log(item_window_bias, dtype=np.float32)[item_windows]
        for batch in np.array_split(random.permutation(count), batches):
            found, chances = gradients(
                parameters, features[batch], shifted[batch, None], targets[batch]
            )
            expected[batch] = chances.mean(axis=1)
            adam.step(
                [
                    gradient / np.float32(len(batch)) + np.float32(decay) * parameter
                    for gradient, parameter in zip(found, parameters, strict=True)
                ]
            )
        foreseen = np.bincount(item_windows.ravel(), expected.ravel()) / item_window_bias
        item_window_bias = (bought + WINDOW_BIAS_SHRINKAGE) / (foreseen + WINDOW_BIAS_SHRINKAGE)
    return parameters
