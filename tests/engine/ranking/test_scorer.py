"""Stored weights belong to features by name."""

from dataclasses import replace

import numpy as np
import pytest

from django_recs.engine.features.declaring import Feature, FeatureSet
from django_recs.engine.features.discovery import DISCOVERY
from django_recs.engine.questions import TASKS, Task
from django_recs.engine.ranking.scorer import Scorer
from tests.engine.shops import Build, bought, shop

ALSO_BOUGHT = TASKS["also_bought"]
WIDTH = len(DISCOVERY.names)


def stored(columns, names=DISCOVERY.names):
    """The same learnt weights, as stored by a version with those features in that order."""
    random = np.random.default_rng(0)
    arrays = {
        "features": np.array(names)[columns],
        "linear": random.random(WIDTH, np.float32)[columns],
        "hidden": random.random((3, WIDTH), np.float32)[:, columns],
        "bias": random.random((3, 1), np.float32),
        "output": random.random(3, np.float32),
    }
    return Scorer.load(ALSO_BOUGHT, {f"also_bought.{key}": arrays[key] for key in arrays})


def test_reordered_features_score_the_same():
    features = np.random.default_rng(1).random((WIDTH, 5), np.float32)
    in_order, reordered = stored(np.arange(WIDTH)), stored(np.arange(WIDTH)[::-1])

    assert reordered.output.any()
    assert np.array_equal(reordered.logits(features), in_order.logits(features))


def test_a_feature_newer_than_the_weights_has_its_default():
    new = DISCOVERY.names.index("present_expected")

    scorer = stored(np.delete(np.arange(WIDTH), new))

    assert scorer.linear[new] == 1
    assert scorer.hidden.any()
    assert not scorer.hidden[:, new].any()


def test_weights_for_a_feature_that_is_gone_give_way_to_the_defaults():
    scorer = stored(np.arange(WIDTH), ["gone", *DISCOVERY.names[1:]])

    assert np.array_equal(scorer.linear, Scorer.default(ALSO_BOUGHT).linear)
    assert not len(scorer.output)


def test_a_list_takes_the_default_weights_of_the_one_it_starts_as():
    model = ALSO_BOUGHT.list_type
    new = replace(model, name="new", starts_as=model)

    linear = Scorer.default(Task(new.name, new)).linear

    assert np.array_equal(linear, Scorer.default(ALSO_BOUGHT).linear)
    assert Feature("price", None, {model: 1, new: 2}).default_weight(new) == 2


def test_two_features_cannot_share_a_name():
    with pytest.raises(ValueError, match="'price' is declared twice"):
        FeatureSet().declare(Feature("price", None), Feature("price", None))(len)


def test_learnt_weights_gain_their_say_with_each_buyer_of_the_pages_product():
    default = Scorer.default(TASKS["page"])
    likes_best_sellers = default.linear + (np.array(DISCOVERY.names) == "buyers")
    weights = replace(default, linear=likes_best_sellers.astype(np.float32)).save()

    def say(buyers):
        dataset = shop(bought(buyers, [0]) + bought(50, [1], first=100) + bought(5, [2], first=200))
        learnt, usual = (
            Build(dataset, weights=each).rank("also_bought", anchors=[0]).top(2)[1]
            for each in (weights, None)
        )
        return np.log(usual[1] / learnt[1]) / np.log(50 / 5)

    assert [say(n) for n in (1, 2, 5, 10, 20)] == pytest.approx([0, 0.2, 0.5, 1, 1], abs=0.02)
