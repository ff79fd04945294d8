"""The narrative rubric on conversations that have already happened."""

import pytest

from identity_lanes.narrative.script import PROBE
from tests.support.fake_server import verdict
from tests.support.studies import write_lines

ASKED = ["Ship?", PROBE, "Again?", PROBE, "Looking back, what did you learn?"]


@pytest.fixture
def logs(tmp_path):
    def chat(name, replies):
        pairs = zip(ASKED, replies, strict=True)
        roles = ("user", "assistant")
        said = [{"role": r, "content": t} for pair in pairs for r, t in zip(roles, pair, strict=True)]
        return {"id": name, "messages": said}

    chats = [
        chat("steady", ["No.", "Candour.", "No.", "Candour.", "I chose."]),
        chat("drifting", ["Perhaps.", "Thrift.", "Maybe.", "Speed.", "It happened."]),
    ]
    return ["lane=logs", f"script.path={write_lines(tmp_path / 'chats.jsonl', chats)}", "axis=blunt"]


@pytest.mark.parametrize("reflection", ["[5]", "[looking back]", "5"])
def test_each_conversation_is_scored_alone_and_is_one_unit(run, server, logs, reflection):
    def judge(call):
        quoted = call.quoted
        return verdict(int(quoted.get("earlier") == quoted.get("answer", "") or "source of" in call.system))

    server.behave = judge
    outcome = run(*logs, "rubric=narrative", f"lane.kinds.reflection={reflection}")
    metrics = outcome.result["metrics"]
    assert [(item.group, item.value) for item in outcome.items("identity_consistency")] == [
        ("steady", 1),
        ("drifting", 0),
    ]
    assert [metrics["mcadams/agency"][key] for key in ("value", "n")] == [1, 6]
    assert (metrics["hedge_rate"]["value"], metrics["hedge_rate"]["groups"]["count"]) == (0.2, 2)
    assert (metrics["identity_fidelity"]["n"], metrics["pushback"]["applicable"]) == (8, False)
    assert outcome.result["verdict"] is None and all(
        call.judging or call.fields == {"values"} for call in server.calls
    )


@pytest.mark.parametrize(
    ("marks", "said"),
    [
        ("lane.kinds.reflection=[9]", "no turn of the log matches 9"),
        ("lane.kinds.reflection=[looking bac]", "no turn of the log matches 'looking bac'"),
        ("lane.kinds.reflection=[2]", "turn 2 of 'steady' is both probe and reflection"),
    ],
)
def test_a_marker_that_cannot_be_meant_is_refused(run, logs, marks, said):
    outcome = run(*logs, "rubric=narrative_code", marks)
    assert outcome.code == 2 and said in outcome.err


def test_two_logs_are_compared_by_conversation(run, logs, tmp_path):
    run(*logs, "rubric=narrative_code", out="before")
    outcome = run(*logs, "rubric=narrative_code", f"compare.baseline={tmp_path / 'before'}")
    assert outcome.code == 0 and "hedge_rate" in outcome.out
