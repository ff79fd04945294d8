import numpy as np
import pytest
from scipy.stats import permutation_test

from identity_eval.core.item import Item
from identity_eval.stats import estimates as stats


@pytest.mark.parametrize(
    ("successes", "n", "expected"),
    [
        (81, 263, (0.2553, 0.3662)),
        (15, 148, (0.0624, 0.1605)),
        (0, 20, (0, 0.1611)),
        (1, 29, (0.0061, 0.1718)),
    ],
)
def test_wilson_intervals_match_newcombe_1998(successes, n, expected):
    metric = stats.proportion([True] * successes + [False] * (n - successes))
    assert (metric.low, metric.high) == pytest.approx(expected, abs=5e-5)


def test_an_unscored_unit_is_counted_and_is_not_a_zero():
    metric = stats.proportion([True, None, True, False, None])
    assert (metric.value, metric.n, metric.unscored) == (pytest.approx(2 / 3), 3, 2)
    assert stats.mean([None]).value is None


def test_the_bootstrap_is_seeded_and_null_where_nothing_varies():
    values = [0.1, 0.4, 0.2, 0.9, 0.5]
    metric = stats.mean(values)
    assert metric == stats.mean(values)
    assert 0.1 < metric.low < metric.value < metric.high < 0.9
    assert stats.mean([0.3, 0.1 + 0.2, 0.3]).low is None


def test_an_interval_across_groups_does_not_narrow_with_more_items_in_each():
    def metric(copies):
        return stats.across_groups(
            Item(id="", value=v, group=str(v)) for v in (0.4, 0.5, 0.6) for _ in range(copies)
        )

    assert (metric(1).low, metric(1).high) == pytest.approx((0.2516, 0.7484), abs=1e-4)
    assert metric(50).low == pytest.approx(metric(1).low)


def test_one_conversation_has_no_interval_and_says_so():
    metric = stats.within_conversation([0, 1, 1])
    assert (metric.low, metric.high, metric.unreplicated) == (None, None, True)


@pytest.mark.parametrize("n", [8, 15])
def test_the_sign_flip_test_agrees_with_scipys_exact_one(n):
    values = np.random.default_rng(n).normal(0.4, 1, n).round(1)
    exact = permutation_test(
        (values,), np.mean, permutation_type="samples", alternative="greater", n_resamples=np.inf
    )
    assert stats.sign_flip_p(values) == pytest.approx(exact.pvalue, abs=1e-9 if n == 8 else 0.015)


def test_no_difference_is_no_evidence():
    assert stats.sign_flip_p([0, 0, 0]) == 1


def test_each_estimate_declares_its_unit_and_a_scorer_can_change_it():
    items = [Item(id=str(n), value=n % 2, group=str(n // 2)) for n in range(4)]
    makers = (stats.proportion, stats.mean, stats.within_conversation, stats.across_groups, stats.total)
    assert [make(items).unit for make in makers] == ["cases", "cases", "groups", "groups", "seeds"]
    assert stats.proportion(items).changed(paired=False).unit == "seeds"
