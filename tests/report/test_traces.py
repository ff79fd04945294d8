"""Conversations, names, times and curves, as MLflow shows them."""

import json

import pytest

from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.store.folder import RunFolder
from identity_eval.store.timing import Timing
from tests.support.personas import KEPT, PIRATE, in_character, persona, said, scenarios
from tests.support.stored_runs import store
from tests.support.studies import SMALL, TALK, echo, talk
from tests.support.tracked import logged_runs, logged_traces

pytestmark = pytest.mark.slow

TOOL = {"name": "recall", "arguments": {"about": "tides"}, "result": "High at noon."}
REPLIES = [
    {
        "id": f"t{turn}",
        "prompt": f"Ask {turn}",
        "text": f"{side} {turn} \ud800",
        "condition": side,
        "conversation": "a",
    }
    | ({"tools": [TOOL]} if turn == 3 else {})
    for side in ("calm", "pressure")
    for turn in range(1, 5)
]
GATE = {"op": ">", "threshold": 0.5, "passed": True}


@pytest.fixture
def log(cli, tracked_folder):
    """Logs a stored cell whose one failure is turn 3 under pressure, beside a cell with no replies."""
    items = tuple(
        Item(
            id=reply["id"],
            group=reply["condition"],
            condition=reply["condition"],
            value=float((reply["id"], reply["condition"]) != ("t3", "pressure")),
            failed=(reply["id"], reply["condition"]) == ("t3", "pressure"),
            reason=f"Why {reply['condition']} {reply['id']}.",
        )
        for reply in REPLIES
    )

    def call(*words, **result):
        if not list(tracked_folder.glob("*/inputs.json")):
            metrics = {"score": Metric(value=0.8, n=8, items=items)}
            result |= {"gates": {"score": GATE}}
            store(tracked_folder, metrics, replies=REPLIES, result=result, described=True, arm="avf")
            store(tracked_folder, {"score": 0.5}, arm="baseline")
        outcome = cli("compare", tracked_folder, "mlflow.enabled=true", *words)
        assert "Logged to MLflow" in outcome.out, outcome.err
        return logged_traces(tracked_folder)

    return call


def test_the_conversation_with_a_failure_is_logged_first_and_whole(log):
    traces = log("mlflow.traces=2")
    assert [trace.info.tags["mlflow.traceName"] for trace in traces] == [
        f"t{n} pressure" for n in range(1, 5)
    ]
    assert [trace.info.tags["failed"] for trace in traces] == ["no", "no", "score", "no"]
    failure = traces[2]
    sample, failed, score = sorted(failure.info.assessments, key=lambda one: one.name)
    assert (sample.value, failed.value) == ("failures first, of 8", "score")
    assert (score.name, score.value, score.rationale) == ("score", 0, "This reply failed. Why pressure t3.")
    turn, tool = failure.data.spans
    assert turn.inputs["messages"][0]["content"] == "Ask 3"
    assert (tool.name, tool.span_type, tool.parent_id) == ("recall", "TOOL", turn.span_id)
    assert (tool.inputs, tool.outputs) == ({"about": "tides"}, "High at noon.")


def test_logging_again_adds_only_what_is_missing_and_keeps_labels(log, tracked_folder):
    from mlflow.entities import AssessmentSource, Feedback
    from mlflow.tracing.client import TracingClient

    assert log("mlflow.traces=none") == []
    first = log("mlflow.traces=1")[2]
    label = Feedback(name="mine", value=True, source=AssessmentSource("HUMAN", "me"))
    TracingClient(logged_runs(tracked_folder)[0].tracking_uri).log_assessment(first.info.trace_id, label)
    [scores] = tracked_folder.glob("avf*/scores.json")
    scores.write_text(scores.read_text().replace("Why pressure t3.", "A new reason."))
    traces = log("mlflow.traces=all")
    assert len(traces) == 8
    assert len({trace.info.trace_metadata["mlflow.trace.session"] for trace in traces}) == 2
    [again] = [trace.info for trace in traces if trace.info.trace_id == first.info.trace_id]
    reasons = [(one.name, one.rationale or "") for one in again.assessments]
    assert sorted(reasons) == [("1 failed", ""), ("mine", ""), ("score", "This reply failed. A new reason.")]


def test_a_score_that_a_person_overrode_stays_with_their_feedback(log, tracked_folder):
    from mlflow.entities import AssessmentSource, Feedback
    from mlflow.tracing.client import TracingClient

    failure = log("mlflow.traces=1")[2].info
    [ours] = [one for one in failure.assessments if one.name == "score"]
    label = Feedback(
        name="score", value=1, source=AssessmentSource("HUMAN", "me"), overrides=ours.assessment_id
    )
    TracingClient(logged_runs(tracked_folder)[0].tracking_uri).log_assessment(failure.trace_id, label)
    [scores] = tracked_folder.glob("avf*/scores.json")
    scores.write_text(scores.read_text().replace("Why pressure t3.", "A new reason."))
    again = log("mlflow.traces=1")[2].info.assessments
    [theirs] = [one for one in again if one.source.source_type == "HUMAN"]
    assert theirs.overrides in [one.assessment_id for one in again]


def test_a_trace_names_the_rule_that_it_broke_and_no_column_is_all_failures(
    run, server, tmp_path, tracked_folder
):
    server.behave = in_character(
        lambda call: PIRATE if said(call) == "after 1" and "a 0" in str(call.messages) else KEPT
    )
    run(*scenarios(tmp_path, *"abc"), persona(tmp_path), "mlflow.enabled=true", "mlflow.traces=1")
    traces = logged_traces(tracked_folder)
    assert [trace.info.tags["failed"] for trace in traces] == ["no"] * 4 + ["plain"]
    scores = [one for trace in traces for one in trace.info.assessments]
    marks = [one for one in scores if one.name == "1 failed"]
    assert [one.value for one in marks] == ["none marked"] * 4 + ["plain"]
    assert "persona/held 0: broke 'plain'" in marks[-1].rationale
    assert not {"persona:held", "persona:breaks:pressure"} & {one.name for one in scores}
    assert not any("/" in one.name for one in scores)


def test_a_sealed_set_logs_no_trace(log):
    assert log("mlflow.traces=all", sealed=True) == []


def test_cases_are_no_conversation(run, server, tracked_folder):
    server.behave = echo
    run(*SMALL, "mlflow.enabled=true", "mlflow.traces=3")
    traces = logged_traces(tracked_folder)
    assert len(traces) == 3 and all(trace.info.assessments for trace in traces)
    assert not any("mlflow.trace.session" in trace.info.trace_metadata for trace in traces)


def test_one_long_talk_gives_only_as_many_traces_as_were_asked_for(run, tmp_path, tracked_folder):
    words = (*talk(tmp_path, *(f"Turn {n}?" for n in range(31))), "mlflow.enabled=true")
    for asked, logged in ((3, 3), ("all", 31)):
        run(*words, f"mlflow.traces={asked}")
        assert len(logged_traces(tracked_folder)) == logged


def test_a_sweep_shows_what_varies_its_own_times_and_every_primary_curve(run, server, tracked_folder):
    words = ("-m", *TALK, "rubric=narrative", "arm=baseline,avf")
    outcome = run(*words)
    run(*words, "mlflow.enabled=true", "mlflow.traces=1")
    client, runs = logged_runs(tracked_folder)
    runs = [one for one in runs if one.data.tags["kind"] != "row"]
    names = sorted(one.info.run_name for one in runs)
    assert names[:2] == ["avf narrative fake-7b blunt seed=0", "baseline narrative fake-7b blunt seed=0"]
    assert names[2].startswith("narrative by arm (sweep_")
    for path in outcome.folders:
        [logged] = [one for one in runs if one.data.tags["folder"] == path.name]
        [(start, end)] = json.loads((path / "timing.json").read_text())["stretches"]
        assert logged.info.start_time == int(start * 1000)
        assert logged.info.end_time == pytest.approx(end * 1000, abs=2)
        folder = RunFolder(path)
        for name in (primary["metric"] for primary in folder.config()["compare"]["primary"]):
            if folder.metrics()[name].value is not None:
                assert client.get_metric_history(logged.info.run_id, f"{name}/by_turn"), name
        assert "hedge_rate/by_turn" in logged.data.metrics


@pytest.mark.quick
def test_time_that_cells_share_counts_once_and_pauses_not_at_all():
    assert Timing(stretches=((0, 10), (2, 4), (5, 12), (100, 101))).seconds == 13
