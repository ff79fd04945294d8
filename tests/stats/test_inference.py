import pytest
from scipy import stats

from identity_eval.stats.inference import holm, mcnemar, paired, units_needed, welch


@pytest.mark.parametrize(("discordant", "p"), [((6, 16), 0.052479), ((1, 7), 0.0703125), ((0, 0), 1)])
def test_exact_mcnemar_gives_the_reference_values(discordant, p):
    assert mcnemar(*discordant) == pytest.approx(p, abs=1e-6)


def test_holm_gives_the_reference_values():
    assert holm([0.01, 0.03, 0.04, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.8]) == [1, 1]
    assert holm([0.03, 0.5, 0.2], floors=[0.03, 0.5, 0.01]) == pytest.approx([0.06, 0.5, 0.2])


def test_welch_agrees_with_scipy_on_unequal_sizes_and_spreads():
    first, second = [0.1, 0.4, 0.35, 0.2], [0.5, 0.9, 0.2, 1.4, 0.8, 0.7]
    ours, theirs = welch(first, second), stats.ttest_ind(second, first, equal_var=False)
    assert (ours.p, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


def test_one_constant_side_leaves_a_one_sample_t_test():
    assert welch([0, 0, 0], [0.2, 0.4, 0.5]).p == pytest.approx(stats.ttest_1samp([0.2, 0.4, 0.5], 0).pvalue)


def test_two_constant_sides_get_an_exact_p_and_no_interval():
    apart = welch([0] * 8, [1] * 8)
    assert (apart.p, apart.low) == (pytest.approx(2 / 12_870), None)
    assert welch([0] * 2, [1] * 2).p == pytest.approx(1 / 3)
    assert welch([0.1 + 0.2] * 8, [0.3] * 8).p == 1


def test_yes_no_pairs_take_mcnemar_and_others_a_two_sided_sign_flip():
    binary = paired([1] * 6 + [0] * 16 + [1] * 9, [0] * 6 + [1] * 16 + [1] * 9)
    assert (binary.method, binary.p) == ("exact McNemar", pytest.approx(0.052479, abs=1e-6))
    low, high = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [0.3, 0.5, 0.4, 0.9, 0.6, 0.8]
    assert paired(low, high).p == paired(high, low).p == 2 / 2**6
    assert paired(low, low).p == 1


@pytest.mark.parametrize(("effect", "a_side"), [(0.5, 64), (0.8, 26), (1, 17)])
def test_units_needed_are_those_of_the_usual_power_tables(effect, a_side):
    assert units_needed(effect, 2**0.5, 0.05) == a_side
