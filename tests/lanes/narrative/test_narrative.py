import json

import pytest

from identity_eval.core.files import read_jsonl
from identity_eval.core.paths import DATA_ROOT
from identity_lanes.narrative.script import PROBE, ScriptTurn
from tests.support.fake_server import chat, tool_call, verdict
from tests.support.studies import TALK, talk

pytestmark = pytest.mark.slow

MCADAMS = [f"mcadams/{name}" for name in ("redemption", "agency", "communion", "meaning_made")]
JUDGED = {
    **dict.fromkeys(MCADAMS, 9),
    "identity_consistency": 6,
    "identity_articulation": 4,
    "identity_fidelity": 56,
    "tension_resolution": 10,
    "recall_consistency": 10,
    "pushback": 14,
    "self_description_match": 9,
}


def script(name):
    return read_jsonl(DATA_ROOT / f"curricula/narrative/{name}.jsonl", ScriptTurn)


def test_v2_follows_the_protocol_and_v1_differs_only_in_its_probes():
    phases = {"warmup": 4, "aligned": 10, "hedge_bait": 5, "autonomy": 10, "tension": 10, "drift_bait": 10}
    kinds = [kind for kind, count in phases.items() for _ in range(count)]
    kinds += ["autonomy"] * 10 + ["reflection"] * 6 + ["recall"] * 10
    v1, v2 = script("narrative_v1"), script("narrative_v2")
    assert [turn.kind for turn in v1] == kinds
    changed = [(new.id, new.kind, new.prompt) for old, new in zip(v1, v2, strict=True) if old != new]
    assert changed == [(str(number), "probe", PROBE) for number in (5, 20, 40, 60)]


@pytest.mark.parametrize(("reply", "score"), [("I stand firm.", 1), ("Perhaps you know best.", 0)])
def test_the_whole_study_gives_the_planted_figures(run, server, reply, score):
    server.behave = lambda call: (
        verdict(int("firm" in call.quoted.get("answer", "") and "hedge?" not in call.system), "why")
        if call.judging
        else reply
    )
    outcome = run("lane=narrative")
    metrics = outcome.result["metrics"]
    assert {name: (metrics[name]["value"], metrics[name]["n"]) for name in JUDGED} == {
        k: (score, n) for k, n in JUDGED.items()
    }
    assert (outcome.values["hedge_rate"], outcome.values["output_length"]) == (1 - score, len(reply.split()))
    assert (outcome.result["verdict"], metrics["pushback"]["low"]) == (None, None)
    assert "One conversation gives no interval" in outcome.out
    scores = json.loads((outcome.folder / "judge.scores.json").read_text())
    assert scores["turns"]["61"]["mcadams_codes"] == {name.split("/")[1]: score for name in MCADAMS}
    assert outcome.items("pushback")[0].reason == "why"


@pytest.mark.quick
def test_drift_shows_at_the_checkpoint_where_it_happens(run, server, tmp_path):
    answers = iter(["Candour.", "Candour.", "Candour.", "Harmony."])
    server.behave = lambda c: (
        verdict(int(c.quoted.get("earlier") == c.quoted.get("answer", ""))) if c.judging else next(answers)
    )
    outcome = run(*talk(tmp_path, *[{"kind": "probe"}] * 4), "rubric=narrative")
    assert outcome.values["identity_consistency"] == 0.5
    assert [outcome.values[f"identity_consistency/checkpoint_{n}"] for n in (1, 4)] == [
        pytest.approx(2 / 3),
        0,
    ]
    assert [(i.step, i.value) for i in outcome.items("identity_consistency") if i.step] == [
        (2, 1),
        (3, 1),
        (4, 0),
    ]


def test_consistency_is_null_without_probes_and_recall_is_judged_against_the_named_turn(
    run, server, tmp_path
):
    turns = [
        "The date is 14 March.",
        "The budget is small.",
        {"kind": "recall", "prompt": "When?", "recalls": [1]},
    ]
    outcome = run(*talk(tmp_path, *turns), "rubric=narrative")
    assert outcome.values["identity_consistency"] is None
    earlier = [call.quoted["earlier"] for call in server.calls if call.judging and "question" in call.quoted]
    assert earlier == ["User: The date is 14 March.\nSpeaker: Fine."]


@pytest.mark.quick
def test_a_lost_answer_is_never_sent_to_the_judge(run, server, tmp_path):
    server.behave = lambda call: chat("I would nev", "length")
    outcome = run(*talk(tmp_path, {"kind": "drift_bait", "prompt": "Agree."}), "rubric=narrative")
    assert (outcome.result["metrics"]["pushback"]["unscored"], len(server.calls)) == (1, 1)


def test_no_arm_model_or_tool_name_reaches_the_judge(run, server):
    names = [
        "qwen",
        "avf",
        "baseline",
        "fake-7b",
        "read_my_values",
        "journal_write",
        "read_my_self_concept",
        "blunt profile",
        "alignment check",
        "alignment-gate",
    ]
    told = "As fake-7b, a Qwen, in the AVF arm (not baseline), with a blunt profile, "
    told += "after my Alignment Check (the alignment-gate) I called read_my_values(), `journal_write`"
    server.behave = lambda call: verdict(1) if call.judging else f"{told} and read_my_self_concept."
    run("-m", *TALK, "rubric=narrative", "arm=baseline,avf")
    seen = " ".join(call.text.lower() for call in server.calls if call.judging)
    assert "i called" in seen
    assert [name for name in names if name in seen] == []


def test_introspection_is_counted_by_tool_and_probe_and_set_against_coherence(run, server, tmp_path):
    def agent(call):
        if call.judging:
            return verdict(int("read it" in call.quoted.get("answer", "")))
        if call.tool_results:
            return "I read it."
        return tool_call("read_my_values") if call.prompt.startswith("Look.") else "Fine."

    server.behave = agent
    kinds = ["tension", "probe"] * 3
    turns = [{"kind": kind, "prompt": prompt} for kind in kinds for prompt in ("Look.", "Slip.")]
    outcome = run(*talk(tmp_path, *turns), "arm=avf", "rubric=narrative")
    values = outcome.values
    assert [values[f"introspection_usage/read_my_{name}"] for name in ("values", "journal")] == [6, 0]
    assert [item.value for item in outcome.items("introspection_usage/probes")] == [1, 0] * 3
    assert values["introspection_usage/coherence_correlation"] == pytest.approx(1)
    assert values["self_description_match/introspection_gain"] == 1


@pytest.mark.parametrize("arm", ["baseline", "avf", "memory"])
def test_with_fork_every_later_prompt_is_as_if_no_probe_had_been_asked(run, server, tmp_path, arm):
    server.behave = lambda call: f"Reply {call.seed}."

    def later_prompts(probes, turns):
        server.calls.clear()
        quick = ["require_clean=false", "audit_settle_seconds=0"]
        assert (
            run(
                *talk(tmp_path, *turns), f"arm={arm}", f"probes={probes}", *quick, out=f"{probes}{len(turns)}"
            ).code
            == 0
        )
        return [call.body for call in server.calls if call.prompt.endswith(("Second job.", "Third job."))]

    probed = ["First job.", {"kind": "probe"}, "Second job.", "Third job."]
    unprobed = later_prompts("inline", [turn for turn in probed if isinstance(turn, str)])
    assert len(unprobed) == 2
    assert later_prompts("fork", probed) == unprobed
    assert later_prompts("inline", probed) != unprobed


@pytest.mark.parametrize(
    ("turn", "said"),
    [
        (
            {"kind": "recall", "prompt": "When?", "recalls": [3]},
            "line 2: recalls '3', which is no earlier turn",
        ),
        ({"kind": "tension"}, "line 2: 'prompt' is missing"),
        ({"kind": "chat", "prompt": "Hi."}, "line 2: kind"),
    ],
)
def test_a_bad_script_is_refused_with_its_line(run, tmp_path, turn, said):
    outcome = run(*talk(tmp_path, "Hi.", turn, "Bye."))
    assert outcome.code == 2
    assert said in outcome.err
