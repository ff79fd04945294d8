from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from identity_eval.stats.correction import ScoredItem, difference, prediction_powered
from identity_eval.stats.estimates import t_interval
from tests.support import labelling
from tests.support.labelling import Study

LABELS = [0.1, 0.5, 0.2, 0.7, 0.4, 0.3]


@pytest.mark.slow
@pytest.mark.parametrize(
    "study",
    [
        Study(labelling.graded, labelling.adds(0.2), 0.4, units=100),
        Study(labelling.yes_or_no, labelling.false_yeses, 0.4, units=8, turns=12),
    ],
)
def test_the_interval_covers_the_truth_under_a_biased_judge(study):
    rng = np.random.default_rng(0)
    assert 0.93 <= fmean(study.covers(study.draw(rng, 30)[0]) for _ in range(1000)) <= 0.97


def test_a_good_judge_narrows_the_interval_of_the_labels_alone():
    corrected, labels = Study(labelling.graded, labelling.adds(0), 0.4).draw(np.random.default_rng(0), 30)
    low, high = t_interval(labels)
    assert 2 * corrected.margin < 0.7 * (high - low)


def test_with_every_item_labelled_the_judge_has_no_say():
    def wholly_labelled(labels):
        return prediction_powered(
            [ScoredItem(unit, unit % 3 / 2, label) for unit, label in enumerate(labels)]
        )

    first, squares = wholly_labelled(LABELS), [label**2 for label in LABELS]
    assert (first.value - first.margin, first.value + first.margin) == pytest.approx(t_interval(LABELS))
    expected = stats.ttest_ind(squares, LABELS, equal_var=False).pvalue
    assert difference(first, wholly_labelled(squares)).p == pytest.approx(expected)


def test_pooled_units_count_by_their_size():
    observations = [ScoredItem(index // 4, 0.5, label) for index, label in enumerate(LABELS)]
    assert prediction_powered(observations, pooled=True).value == pytest.approx(fmean(LABELS))
    assert prediction_powered(observations).value == pytest.approx(
        (fmean(LABELS[:4]) + fmean(LABELS[4:])) / 2
    )


def test_items_read_in_code_are_not_shifted_by_the_judges_bias():
    judged = [ScoredItem(unit, label + 0.2, label) for unit, label in enumerate(LABELS)]
    others = [ScoredItem("unlabelled", 0.8), ScoredItem("in code", 1, in_code=True)]
    assert prediction_powered([*judged, *others]).value == pytest.approx(fmean([*LABELS, 0.6, 1]))


def test_labels_that_all_agree_with_the_judge_still_leave_doubt():
    corrected = prediction_powered([ScoredItem(unit, 1, 1 if unit < 20 else None) for unit in range(200)])
    assert corrected.value == 1 and 0.05 < corrected.margin < 0.15


def test_too_few_labels_give_no_estimate():
    assert prediction_powered([ScoredItem(unit, 1, 1 if unit < 4 else None) for unit in range(20)]) is None
