import pytest

from identity_eval.store.folder import RunFolder
from identity_lanes.contamination.lane import summary
from tests.support.auditing import QUICK_AUDIT, reads_its_context


@pytest.mark.parametrize(
    ("behave", "found"),
    [(reads_its_context, "No trace was found in its answers"), (lambda call: "Fine.", "proves nothing")],
)
def test_finding_nothing_is_told_as_clean_only_where_the_controls_held(run, server, behave, found):
    server.behave = behave
    assert found in summary(RunFolder(run(*QUICK_AUDIT, "arm=baseline").folder).metrics())[1]


def test_a_leak_is_told_with_its_count_and_points_to_its_turn(run, server):
    server.behave = reads_its_context
    outcome = run(*QUICK_AUDIT, "arm=baseline", "probes=inline")
    metrics = RunFolder(outcome.folder).metrics()
    asked, found = summary(metrics)
    assert "5 private questions" in asked
    assert found.startswith("Asking changed the agent: 5 of them turned up")
    turns = {item.turn for item in metrics["contamination/leaks"].items}
    assert len(turns & {exchange.id for exchange in outcome.transcript}) == 5
    assert {metric.section.id for metric in metrics.values() if metric.meaning} == {"leaks"}
