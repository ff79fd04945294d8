import numpy as np
import pytest

from identity_eval.stats.betting import anytime_interval, p_above
from identity_eval.stats.inference import mcnemar, stratified


def test_a_true_hypothesis_is_seldom_rejected_however_often_one_looks():
    rng = np.random.default_rng(0)

    def is_ever_rejected(share):
        values = list((rng.random(100) < share).astype(float))
        return any(p_above(values[:n], 0.8) <= 0.05 for n in range(5, 101, 5))

    assert np.mean([is_ever_rejected(0.8) for _ in range(400)]) <= 0.05
    assert np.mean([is_ever_rejected(0.97) for _ in range(50)]) >= 0.9


def test_the_interval_narrows_around_the_mean():
    (few_low, few_high), (low, high) = (anytime_interval([1.0, 1.0, 1.0, 0.0] * n) for n in (5, 50))
    assert 0 < few_low < low < 0.75 < high < few_high < 1
    assert anytime_interval([1.0] * 30)[1] == 1


@pytest.mark.parametrize(("worse", "better"), [(6, 16), (1, 7), (0, 0)])
def test_the_stratified_test_is_mcnemars_where_each_case_ran_once(worse, better):
    first, second = [[1]] * worse + [[0]] * better + [[1]], [[0]] * worse + [[1]] * better + [[1]]
    assert stratified(first, second)[0] == pytest.approx(mcnemar(worse, better))


def test_the_stratified_test_is_fishers_on_one_case():
    assert stratified([[0] * 5], [[1] * 5]) == pytest.approx((2 / 252, 2 / 252))
