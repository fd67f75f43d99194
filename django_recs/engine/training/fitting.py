"""Fits a scorer, by a softmax loss over each case's candidates, starting from the defaults.

Some buyers are held back from each network, and their orders decide how far it is trusted.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import matmul
from django_recs.engine.ranking.scorer import Scorer

MAX_ANSWERS = 12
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

    Each case keeps ``slots`` of its candidates: its right answers, and a sample of the wrong ones.
    """

    def __init__(self, capacity: int, slots: int, feature_count: int) -> None:
        self.count = 0
        self.features = np.zeros((capacity, slots, feature_count), np.float32)
        self.targets = np.zeros((capacity, slots), np.float32)
        # The logarithm of how many candidates each slot stands for.
        self.offsets = np.zeros((capacity, slots), np.float32)
        # Each slot's item and cutoff, as one number.
        self.item_windows = np.zeros((capacity, slots), np.intp)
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
        slots = np.zeros(self.targets.shape[1], np.intp)
        sampled = self.random.permutation(misses)[: len(slots) - len(hits)]
        used = len(hits) + len(sampled)
        slots[: len(hits)], slots[len(hits) : used] = hits, sampled
        targets, offsets = self.targets[self.count], self.offsets[self.count]
        targets[: len(hits)] = worth / len(hits)
        offsets[len(hits) : used], offsets[used:] = np.log(len(misses) / len(sampled)), ABSENT
        self.features[self.count], self.item_windows[self.count] = (
            features.T[slots],
            item_windows[slots],
        )
        self.buyers[self.count] = buyer
        self.count += 1


def _forward(parameters: list[Floats], features: Floats) -> tuple[Floats, Floats]:
    """What the network adds to each slot's score, and its hidden units."""
    linear, hidden, bias, output = parameters
    flat = features.reshape(-1, features.shape[-1])
    units = matmul(flat, hidden)
    units += bias
    np.maximum(units, 0, out=units)
    return (matmul(flat, linear) + matmul(units, output)).reshape(features.shape[:2]), units


def gradients(
    parameters: list[Floats], features: Floats, offsets: Floats, targets: Floats
) -> tuple[list[Floats], Floats]:
    """The gradients of the summed cross-entropy, and the targets that the model expected.

    Features have shape (cases, slots, features).
    """
    flat, output = features.reshape(-1, features.shape[-1]), parameters[-1]
    logits, units = _forward(parameters, features)
    logits += offsets
    chances = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -50))
    chances *= (targets.sum(axis=1) / chances.sum(axis=1))[:, None]
    errors = (chances - targets).ravel()
    active = np.sign(units)
    active *= errors[:, None]
    of_hidden, of_bias = matmul(flat.T, active) * output, active.sum(axis=0) * output
    return [matmul(errors, flat), of_hidden, of_bias, errors @ units], chances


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
    # Cases with many right answers each tell more, and need less of it.
    shrinkage *= count / np.count_nonzero(targets)
    by_default = features @ default.linear
    offsets = examples.offsets[:count] + by_default
    features, mean, scale = _standardised(features)
    item_windows = np.unique(examples.item_windows[:count], return_inverse=True)[1].reshape(
        targets.shape
    )
    random = np.random.default_rng(0)
    buyers = np.unique(examples.buyers[:count], return_inverse=True)[1]
    networks, changes = [], np.zeros_like(offsets)
    for number in range(NETWORKS):
        is_held_back = buyers % FOLDS == number
        learnt_from = np.flatnonzero(~is_held_back)
        networks.append(
            _descend(
                features, offsets, targets, item_windows, learnt_from, shrinkage, random, progress
            )
        )
        changes[is_held_back] = _forward(networks[-1], features[is_held_back])[0]
    trust = _trust(examples, by_default, changes, buyers)
    if not trust:
        return default
    # Side by side, they are one wider network.
    linears, *layers = zip(*networks, strict=True)
    hidden, bias, output = map(np.hstack, layers)
    varied = scale > 0
    linear, weights = default.linear.copy(), np.zeros((len(output), len(scale)), np.float32)
    linear[varied] += trust * np.mean(linears, axis=0) * scale[varied]
    weights[:, varied] = hidden.T * scale[varied]
    return Scorer(
        task=default.task,
        linear=linear,
        hidden=weights,
        bias=(bias - weights @ mean)[:, None],
        output=output * (trust / NETWORKS),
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

    One that never varied has a factor of zero, and keeps its default weight.
    """
    columns = features.reshape(-1, features.shape[-1])
    mean = columns.mean(axis=0, dtype=np.float64).astype(np.float32)
    columns -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
    scale = np.where(spread > 1e-3, 1 / np.maximum(spread, MIN_SPREAD), 0).astype(np.float32)
    columns *= scale
    return features.compress(scale > 0, axis=2), mean, scale


def _descend(
    features: Floats,
    offsets: Floats,
    targets: Floats,
    item_windows: Indices,
    cases: Indices,
    shrinkage: float,
    random: np.random.Generator,
    progress: Callable[[], None],
) -> list[Floats]:
    """Fits one network to these of the cases."""
    count, width = len(cases), features.shape[-1]
    decay = np.float32(shrinkage / count)
    parameters = [
        np.zeros(width, np.float32),
        random.standard_normal((width, UNITS), np.float32) / np.float32(width**0.5),
        np.zeros(UNITS, np.float32),
        np.zeros(UNITS, np.float32),
    ]
    batches = max(count // BATCH, 1)
    epochs = min(max(EPOCHS, STEPS // batches), MAX_EPOCHS)
    adam = Adam(parameters, epochs * batches)
    # A promotion makes one item sell in one window, for no reason that the features show. Each
    # item gets a factor for each window to absorb that, or the weights would learn it by heart.
    bought = np.bincount(
        item_windows[cases].ravel(), targets[cases].ravel(), item_windows.max() + 1
    )
    item_window_bias, expected = np.ones(len(bought)), np.zeros_like(targets)
    for _ in range(epochs):
        progress()
        shifted = offsets + np.log(item_window_bias, dtype=np.float32)[item_windows]
        for batch in np.array_split(random.permutation(cases), batches):
            found, expected[batch] = gradients(
                parameters, features[batch], shifted[batch], targets[batch]
            )
            adam.step(
                [
                    gradient / np.float32(len(batch)) + decay * parameter
                    for gradient, parameter in zip(found, parameters, strict=True)
                ]
            )
        foreseen = np.bincount(item_windows.ravel(), expected.ravel()) / item_window_bias
        item_window_bias = (bought + WINDOW_BIAS_SHRINKAGE) / (foreseen + WINDOW_BIAS_SHRINKAGE)
    return parameters
