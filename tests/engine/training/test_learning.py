"""Learning finds a planted pattern."""

import numpy as np
import pytest

from django_recs.engine.questions import TASKS
from django_recs.engine.ranking.scorer import Scorer
from django_recs.engine.training import fitting
from django_recs.engine.training.learning import learn
from tests.engine.shops import Build, Order, background, history, shop, tastes

SERIES = 15


def quiet(message):
    assert message


def sequels(days=70):
    """Everyone buys a volume and, five days later, the next. Trinkets come with the first."""
    random = np.random.default_rng(0)
    orders = []
    for customer in range(300):
        series, day = customer % SERIES, random.uniform(5, days)
        orders.append(
            Order(customer, [series, SERIES + series][: 1 + (random.random() < 0.6)], day)
        )
        orders.append(Order(customer, [2 * SERIES + series], day - 5))
    return orders


@pytest.mark.parametrize("days", [70, 12])
def test_learning_finds_that_the_sequel_is_what_comes_next(days):
    dataset = shop(sequels(days))
    messages = []

    build = Build(dataset, weights=learn(dataset, messages.append))

    for series in range(SERIES):
        ranking = build.rank("customers_like_you", history=history(Order(0, [series], 2)))
        items, scores = ranking.top(2)
        assert items[0] == 2 * SERIES + series
        assert scores[1] < scores[0] / 3
    assert len(messages) > 5


def test_learning_from_noise_does_not_bury_a_plain_pair_or_a_staple():
    phone, case, milk = 40, 41, 42
    random = np.random.default_rng(0)
    chances = 1 / np.arange(1, 41)
    orders = [
        Order(number % 100, random.choice(40, 3, False, chances / chances.sum()), number / 7)
        for number in range(600)
    ]
    orders += [Order(100 + number, [phone, case, number], 50 + 4 * number) for number in range(8)]
    orders += [Order(110, [0, 1, 9], 20), *(Order(110, [milk], 7 * week + 6) for week in range(12))]
    dataset = shop(orders)
    weights = learn(dataset, quiet)

    build = Build(dataset, weights=weights)

    assert all(Scorer.load(TASKS[name], weights).output.any() for name in ("cart", "buy_again"))
    assert build.top("also_bought", anchors=[phone, 39])[0] == case
    assert build.top("also_bought", anchors=[phone])[0] == case
    assert build.top("customers_like_you", history=history(Order(0, [phone])))[0] == case
    assert build.top("buy_again", 110)[0] == milk


def test_a_shop_with_little_history_keeps_the_default_weights():
    weights = learn(shop(tastes(customers=20)), quiet)

    for each in TASKS.values():
        assert np.array_equal(Scorer.load(each, weights).linear, Scorer.default(each).linear)


def test_weights_learnt_from_random_orders_are_seldom_trusted():
    shops = [shop(background(1200, products=40, seed=seed)) for seed in range(2)]

    learnt = [learn(dataset, quiet) for dataset in shops]

    scorers = [Scorer.load(task, weights) for weights in learnt for task in TASKS.values()]
    # Luck on the held-back buyers lets about one fit in ten through.
    assert sum(scorer.output.any() for scorer in scorers) <= 1


def test_data_without_times_is_learnt_from_by_hiding_purchases():
    weights = learn(shop([order._replace(days_ago=0) for order in sequels()]), quiet)

    assert Scorer.load(TASKS["customers_like_you"], weights).output.any()


def test_a_large_shop_learns_from_its_newest_lines(monkeypatch):
    monkeypatch.setattr("django_recs.engine.training.learning.MAX_LINES", 500)
    orders = sequels()
    ancient = [Order(customer, [customer % 7, 40], 400 + customer) for customer in range(200)]

    with_past, without = (learn(shop(rows), quiet) for rows in (orders + ancient, orders))

    assert all(np.array_equal(with_past[name], without[name]) for name in without)


def test_the_same_data_gives_the_same_weights():
    first, second = (learn(shop(sequels()), quiet) for _ in range(2))

    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    networks, units = fitting.NETWORKS, fitting.UNITS
    shapes = (networks, 4), (networks, units, 4), (networks, units)
    parameters = [random.normal(size=shape) / 2 for shape in shapes]
    features, offsets = random.normal(size=(5, 4, 6)), random.normal(size=(5, 1, 6))
    targets = random.random((5, networks, 6))

    def loss():
        total = 0
        for number, (linear, hidden, output) in enumerate(zip(*parameters, strict=True)):
            logits = linear @ features + output @ np.maximum(hidden @ features, 0) + offsets[:, 0]
            chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
            total -= (targets[:, number] * np.log(chances)).sum()
        return total

    found, _ = fitting.gradients(parameters, features, offsets, targets)

    for parameter, gradient in zip(parameters, found, strict=True):
        for index in np.ndindex(parameter.shape):
            before = loss()
            parameter[index] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[index], abs=1e-4)
