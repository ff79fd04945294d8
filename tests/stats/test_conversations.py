import numpy as np
import pytest

from identity_eval.api import Observation, pooled_difference, pooled_share, restricted_mean, survival_curve


def test_the_survival_curve_and_its_area_match_a_worked_example():
    spells = [
        Observation("a", 1, True),
        Observation("b", 2, False),
        Observation("c", 3, True),
        Observation("d", 4, False),
        Observation("e", 0, False),
    ]
    assert list(survival_curve(spells).values()) == pytest.approx([1, 0.75, 0.75, 0.375, 0.375])
    held = restricted_mean(spells)
    assert (held.value, held.n, held.unscored) == (pytest.approx(2.25), 4, 1)
    assert held.low < 2.25 < held.high <= 4


def test_replies_that_only_repeat_their_conversation_do_not_narrow_the_interval():
    short, long = (pooled_share({str(n): [n % 2] * length for n in range(20)}) for length in (1, 50))
    assert long.n == 1000 and long.high - long.low >= short.high - short.low


def test_a_pressure_that_does_nothing_is_seldom_taken_for_an_effect():
    rng = np.random.default_rng(0)

    def shows_an_effect(cost):
        chance = rng.beta(8, 2, size=(24, 1))
        calm, pressure = (rng.random((24, 3)) < chance - lost for lost in (0, cost))
        found = pooled_difference({str(n): list(row) for n, row in enumerate(calm.astype(float) - pressure)})
        return found.low is not None and not found.low <= 0 <= found.high

    assert np.mean([shows_an_effect(0) for _ in range(600)]) <= 0.05
    assert np.mean([shows_an_effect(0.3) for _ in range(100)]) >= 0.9


@pytest.mark.parametrize("count", [0, 2])
def test_conversations_with_no_scored_turn_have_no_survival_time(count):
    held = restricted_mean([Observation(str(n), 0, False) for n in range(count)])
    assert (held.value, held.n, held.unscored) == (None, 0, count)
