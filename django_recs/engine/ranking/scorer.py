"""Signals in, scores out: a weighted sum, plus one small hidden layer once it is learnt."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from django_recs.engine.data import Arrays, Floats
from django_recs.engine.data.arrays import section
from django_recs.engine.features.signals import DEFAULT_WEIGHTS, SIGNALS


@dataclass(frozen=True, kw_only=True, slots=True)
class Scorer:
    linear: Floats
    # Shapes (units, signals), (units, 1) and (units,).
    hidden: Floats
    bias: Floats
    output: Floats

    @classmethod
    def default(cls, name: str) -> Self:
        names = [signal.name for signal in SIGNALS[name]]
        linear = np.zeros(len(names), np.float32)
        for signal, weight in DEFAULT_WEIGHTS[name].items():
            linear[names.index(signal)] = weight
        hidden = np.empty((0, len(names)), np.float32)
        return cls(linear=linear, hidden=hidden, bias=hidden[:, :1], output=hidden[:, 0])

    @classmethod
    def load(cls, name: str, weights: Arrays) -> Self:
        learnt = section(name, weights)
        if len(learnt.get("linear", ())) != len(SIGNALS[name]):
            return cls.default(name)
        return cls(**learnt)

    def save(self) -> Arrays:
        return {name: getattr(self, name) for name in ("linear", "hidden", "bias", "output")}

    def logits(self, signals: Floats) -> Floats:
        """From shape (signals, items) to (items,)."""
        units = self.hidden @ signals
        units += self.bias
        logits: Floats = self.linear @ signals + self.output @ np.maximum(units, 0, out=units)
        return logits
