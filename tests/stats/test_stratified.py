import pytest

from tests.support.stratified import simulate


@pytest.mark.parametrize(
    ("truth", "missed", "false_alarms", "size"),
    [(0.7, 0.3, 0.05, 60), (0.7, 0.67, 0.02, 400), (0.8, 0.2, 0.2, 60)],
)
def test_thirty_labels_give_an_unbiased_share_and_an_honest_interval(truth, missed, false_alarms, size):
    covered, error, _ = simulate(truth, missed, false_alarms, size)
    assert 0.93 <= covered <= 0.97 and abs(error) < 0.01
