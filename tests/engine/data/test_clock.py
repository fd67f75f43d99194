"""Shop time skips long silences."""

import numpy as np

from django_recs.engine.data.shop_time import DAY, Clock


def test_the_clock_shortens_only_long_silences():
    days = np.array([0, 1, 2, 4, 5, 1000, 1001])
    clock = Clock.fit(days * DAY, now=2000 * DAY)

    assert clock.ages(days * DAY, 2000 * DAY).tolist() == [10, 9, 8, 6, 5, 1, 0]
    assert clock.day(2000 * DAY) == 3
    assert clock.time(-8) == 2 * DAY


def test_a_silence_is_shortened_even_when_it_is_the_only_gap():
    times = np.array([0, 5000]) * DAY

    assert Clock.fit(times, now=5000 * DAY).span < 100


def test_a_shop_with_an_order_a_month_keeps_its_rhythm():
    times = np.arange(6) * 30 * DAY

    assert Clock.fit(times, now=int(times[-1])).span == 150
