"""Learning finds a planted pattern, and evaluation never sees the future."""

from dataclasses import replace

import numpy as np
import pytest

from django_recs.engine.data import BuildOptions
from django_recs.engine.data.clock import DAY
from django_recs.engine.evaluation.metrics import Metrics
from django_recs.engine.evaluation.scores import evaluate
from django_recs.engine.ranking.scorer import Scorer
from django_recs.engine.training import fitting, replay
from django_recs.engine.training.learning import learn
from django_recs.engine.training.prepare import prepare
from tests.engine.shops import NOW, Build, Order, history, positions, shop, tastes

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


def score_of(scores, name, strategy):
    (found,) = [score for score in scores if (score.list_name, score.strategy) == (name, strategy)]
    return found


@pytest.mark.parametrize("days", [70, 12])
def test_learning_finds_that_the_sequel_is_what_comes_next(days):
    dataset = shop(sequels(days))
    messages = []

    build = Build(dataset, weights=learn(dataset, BuildOptions(), messages.append))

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
    weights = learn(dataset, BuildOptions(), quiet)

    build = Build(dataset, weights=weights)

    assert Scorer.load("also_bought", weights).output.any()
    assert build.top("also_bought", anchors=[phone])[0] == case
    assert build.top("customers_like_you", history=history(Order(0, [phone])))[0] == case
    assert build.top("buy_again", 110)[0] == milk


def test_a_shop_with_little_history_keeps_the_default_weights():
    weights = learn(shop(tastes(customers=20)), BuildOptions(), quiet)

    for name in ("customers_like_you", "also_bought", "buy_again", "categories"):
        assert np.array_equal(Scorer.load(name, weights).linear, Scorer.default(name).linear)


def test_data_without_times_is_learnt_from_by_hiding_purchases():
    weights = learn(shop(tastes(customers=300, days=0)), BuildOptions(), quiet)

    assert Scorer.load("customers_like_you", weights).output.any()


def test_a_large_shop_learns_from_its_newest_lines(monkeypatch):
    monkeypatch.setattr("django_recs.engine.training.learning.MAX_LINES", 500)
    orders = sequels()
    ancient = [Order(customer, [customer % 7, 40], 400 + customer) for customer in range(200)]

    with_past, without = (
        learn(shop(rows), BuildOptions(), quiet) for rows in (orders + ancient, orders)
    )

    assert all(np.array_equal(with_past[name], without[name]) for name in without)


def test_the_same_data_gives_the_same_weights():
    first, second = (learn(shop(sequels()), BuildOptions(), quiet) for _ in range(2))

    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    parameters = [random.normal(size=shape) for shape in (4, (4, 3), 3, 3)]
    signals, offsets = random.normal(size=(5, 6, 4)), random.normal(size=(5, 6))
    targets = random.random((5, 6))

    def loss():
        linear, hidden, bias, output = parameters
        logits = signals @ linear + np.maximum(signals @ hidden + bias, 0) @ output + offsets
        return -(targets * (logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))).sum()

    found, _ = fitting.gradients(parameters, signals, offsets, targets)

    for parameter, gradient in zip(parameters, found, strict=True):
        for index in np.ndindex(parameter.shape):
            before = loss()
            parameter[index] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[index], abs=1e-4)


def test_metrics_match_a_worked_example():
    lists = [positions([5, 6, 7]), positions([5])]
    answers = [positions([6, 7, 9]), positions([8])]

    metrics = Metrics.of(lists, answers, catalogue=10)

    second, third = 1 / np.log2(3), 1 / 2
    assert metrics.ndcg[:3] * 2 == pytest.approx(
        [0, second / (1 + second), (second + third) / (1 + second + third)]
    )
    assert metrics.recall[:4] == pytest.approx([0, 1 / 6, 1 / 3, 1 / 3])
    assert metrics.hit_rate[:3].tolist() == [0, 0.5, 0.5]
    assert metrics.coverage[:4].tolist() == [0.1, 0.2, 0.3, 0.3]


def test_every_strategy_beats_best_sellers_on_planted_tastes():
    shelves = [(product, product // 2) for product in range(48)]
    dataset = shop(tastes(customers=160, groups=4), categories=shelves)
    strategies = ["blend", "neighbours", "svd"]

    scores = evaluate(dataset, strategies=strategies, neighbours=10, windows=2, progress=quiet)

    assert {(score.list_name, score.strategy) for score in scores} == {
        *(
            (name, strategy)
            for name in ("customers_like_you", "categories")
            for strategy in [*strategies, "best_sellers"]
        ),
        *(
            (name, strategy)
            for name in ("also_bought", "buy_again")
            for strategy in ["blend", "best_sellers"]
        ),
    }
    assert all(len(score.ndcg) == len(score.coverage) == 20 and score.cases for score in scores)
    baseline = score_of(scores, "customers_like_you", "best_sellers")
    for strategy in strategies:
        assert score_of(scores, "customers_like_you", strategy).ndcg[9] > 1.3 * baseline.ndcg[9]


@pytest.mark.parametrize("orders", [[], tastes(days=0), [Order(0, [0], 9), Order(1, [1], 0)]])
def test_too_little_history_gives_no_scores(orders):
    assert evaluate(shop(orders), strategies=["blend"], neighbours=10, progress=quiet) == []


def test_nothing_after_a_cutoff_reaches_the_model(monkeypatch):
    past = [order._replace(days_ago=order.days_ago + 7.1) for order in sequels()]
    seen = []

    def spy(dataset, options):
        seen[-1].append(dataset)
        return prepare(dataset, options)

    monkeypatch.setattr(replay, "prepare", spy)
    for product in (3, 20):
        future = [Order(customer, [product, 45], customer % 7) for customer in range(60)]
        seen.append([])
        texts = [*["volume"] * 45, f"novelty {product}"]
        dataset = shop(
            [*past, *future], texts=texts, categories=[(0, 0), (1, 1), (45, product % 2)]
        )
        evaluate(
            dataset, strategies=["blend"], neighbours=10, windows=1, window_days=7, progress=quiet
        )

    # Learning's builds and the evaluated one: all the same, whatever happened next.
    assert len(seen[0]) > 1
    for first, second in zip(*seen, strict=True):
        assert first.lines.time.max() < first.now <= NOW - 7 * DAY + 1
        assert repr(replace(first, lines=None)) == repr(replace(second, lines=None))
        assert np.array_equal(first.lines.product, second.lines.product)
        assert np.array_equal(first.lines.time, second.lines.time)
