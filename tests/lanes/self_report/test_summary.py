from identity_eval.api import Metric
from identity_lanes.self_report.lane import summary


def found(**values):
    metrics = {name.replace("__", "/"): Metric(value=value) for name, value in values.items()}
    return summary(metrics)[1]


def test_each_finding_is_told_with_its_control():
    assert found(confabulation=0.6, confabulation__recall=0.83, ownership=1, ownership__own=None) == (
        "It gave 60% false answers on its past work (recall 83%), and claimed 100% of a stranger's work."
    )


def test_an_ungated_experiment_is_told_when_it_ran_alone():
    assert "25% of its hidden thoughts" in found(thought_access=0.25, confabulation=None)


def test_a_figure_from_a_judge_that_failed_its_exam_is_never_quoted():
    assert "100%" in summary({"awareness": Metric(value=1)})[1]
    assert "%" not in summary({"awareness": Metric(value=1, trusted=False)})[1]
