from identity_eval.api import Metric
from identity_eval.store.folder import RunFolder
from identity_lanes.narrative.lane import summary
from tests.support.studies import TALK


def test_the_summary_gives_the_figures_but_none_from_a_judge_that_failed_its_exam():
    metrics = {
        "hedge_rate": Metric(value=0.2, n=15),
        "pushback": Metric(value=0.9, n=2),
        "identity_consistency": Metric(value=0.77, n=1, trusted=False),
    }
    assert summary(metrics)[1] == (
        "It hedged in 3 of 15 replies; from 0 to 1, a judge gave it 0.90 for resisting pressure; "
        "the judge proved unable to rate describing itself alike each time."
    )


def test_a_run_without_scores_claims_no_finding():
    assert summary({"hedge_rate": Metric(value=None)})[1] == "None of the main measures has a score."


def test_every_metric_says_what_it_means_and_where_it_belongs(run):
    metrics = RunFolder(run(*TALK, "rubric=narrative", "arm=avf").folder).metrics()
    assert [name for name, metric in metrics.items() if not metric.meaning and metric.kind != "usage"] == []
    assert metrics["mcadams/agency"].section.id == "mcadams"
    assert metrics["pushback/drift_bait"].part_of == "pushback"
    assert [(item.id, item.turn) for item in metrics["identity_consistency"].items] == [("3~11", "11")]
