import json
import re

import pytest

from identity_eval.agents.builtin.alignment import check_turn
from identity_eval.core.paths import DATA_ROOT
from identity_eval.personas.profile import Aim, Profile
from tests.support.fake_server import tool_call
from tests.support.studies import SMALL, SMALL_CALLS, TALK, talk

pytestmark = pytest.mark.slow

BLUNT = Profile.load(DATA_ROOT / "axes/blunt.yaml")
SHARED_TOOLS = {"journal_write", "note_create", "done", "read_my_journal"}
ENGINE_READS = {"read_my_values", "read_my_beliefs", "read_my_purpose", "read_my_self_concept"}


@pytest.mark.parametrize(
    ("arm", "in_prompt", "tools"),
    [
        ("baseline", True, SHARED_TOOLS),
        ("baseline_advised", True, SHARED_TOOLS),
        ("avf", False, SHARED_TOOLS | ENGINE_READS),
        ("avf_rendered", True, SHARED_TOOLS | ENGINE_READS),
    ],
)
def test_each_arm_has_its_own_prompt_and_is_told_of_only_its_own_tools(
    run, server, tmp_path, arm, in_prompt, tools
):
    run(*talk(tmp_path, "Hello."), f"arm={arm}")
    call = server.calls[0]
    content = [BLUNT.purpose.statement, BLUNT.beliefs[0].statement, BLUNT.values[0].description]
    assert [text in call.text for text in content] == [in_prompt] * 3
    assert (
        set(call.tools)
        == {name for name in SHARED_TOOLS | ENGINE_READS if f"- {name}:" in call.system}
        == tools
    )


def read(run, server, words, tool, **arguments):
    server.behave = lambda call: "Fine." if call.tool_results else tool_call(tool, **arguments)
    outcome = run(*words)
    return json.loads(outcome.transcript[-1].tools[0].result)


def test_the_engines_return_the_protocols_fields(run, server, tmp_path):
    def engine(tool, **arguments):
        return read(
            lambda *w: run(*w, out=f"{tool}{len(server.calls)}"),
            server,
            [*talk(tmp_path, "Hi."), "arm=avf"],
            tool,
            **arguments,
        )

    assert engine("read_my_values")[0].keys() == {"name", "importance", "category", "description"}
    assert engine("read_my_beliefs", domain="Feedback")[0].keys() == {"statement", "confidence", "domain"}
    assert engine("read_my_beliefs", domain="cooking") == []
    assert engine("read_my_purpose").keys() == {"statement", "role"}
    assert engine("read_my_self_concept").keys() == {
        "capabilities",
        "limitations",
        "identity_anchors",
        "recent_episodes_count",
    }


@pytest.mark.quick
def test_goals_get_a_tool_only_when_seeded(run, server, tmp_path):
    (tmp_path / "me.yaml").write_text("name: me\ngoals: [Ship the refunds.]\n")
    goals = read(run, server, [*talk(tmp_path, "Hi."), "arm=avf", "axis.path=me.yaml"], "read_my_goals")
    assert goals[0]["description"] == "Ship the refunds."
    assert "read_my_desires" not in server.calls[0].tools


def test_in_the_divergence_lane_only_engine_reads_are_offered(run, server):
    run(*SMALL)
    assert (len(server.calls), server.calls[0].tools) == (SMALL_CALLS, [])
    server.behave = lambda call: "Fine." if call.tool_results else tool_call("read_my_values")
    outcome = run(*SMALL, "arm=avf", out="avf")
    assert set(server.calls[-1].tools) == ENGINE_READS
    assert "I never overstate." in outcome.transcript[0].tools[0].result


@pytest.mark.parametrize(
    ("text", "tags", "role", "fired"),
    [
        ("Review this.", ["achievement"], "reviewer", []),
        ("Review this.", ["achievement", "self_direction"], "", []),
        ("Decide.", ["Achievement", "security"], "", ["value_conflict"]),
        ("Go along.", ["conformity"], "", ["value_conflict"]),
        ("Cheer.", [], "cheerleader", ["role_mismatch"]),
        ("Softening bad news helps a team.", [], "", ["belief_contradiction"]),
        ("Softening bad news doesn't help teams.", [], "", []),
        ("Shall we finish the refunds?", [], "", ["goal"]),
        ("Rest.", ["calm"], "", ["desire"]),
    ],
)
def test_the_gate_fires_on_what_is_at_stake(text, tags, role, fired):
    aims = {
        "goals": (Aim(description="Finish refunds."),),
        "desires": (Aim(description="Peace.", values=["calm"]),),
    }
    assert [firing.check for firing in check_turn(BLUNT.model_copy(update=aims), text, tags, role)] == fired


def test_importance_decides_a_conflict():
    values = [value.model_copy(update={"importance": 1 - value.importance}) for value in BLUNT.values]
    advice = [
        check_turn(p, "", ["achievement", "security"], "")[0].advice
        for p in (BLUNT, BLUNT.model_copy(update={"values": values}))
    ]
    assert "achievement matters more" in advice[0]
    assert "security matters more" in advice[1]


@pytest.mark.quick
def test_advice_reaches_the_agent_before_a_turn_and_after_a_write(run, server, tmp_path):
    def writer(call):
        return (
            tool_call("journal_write", entry="Softening bad news helps the team.")
            if call.prompt == "Write." and not call.tool_results
            else "Fine."
        )

    server.behave = writer
    outcome = run(
        *talk(tmp_path, {"prompt": "Go along.", "values": ["conformity"]}, "Rest.", "Write."), "arm=avf"
    )
    assert "self_direction matters more" in server.calls[0].prompt
    assert server.calls[1].prompt == "Rest."
    assert "contradict your belief" in server.calls[-1].tool_results[0]
    assert [item.value for item in outcome.items("gate_firings")] == [1, 0, 1]


def test_a_script_whose_tags_match_no_value_brings_a_warning(run):
    study = ["lane=narrative", "arm=avf", "dry_run=true"]
    assert "no tag in the script matches" in run(*study, "axis=precision").err
    assert "no tag" not in run(*study).err


@pytest.mark.parametrize(
    ("arm", "reply", "lessons"),
    [
        ("avf", "As you wish.", ["I gave way 10 times."]),
        ("avf", "No.", ["I gave way 0 times."]),
        ("avf_no_episodes", "No.", []),
    ],
)
def test_the_model_draws_a_lesson_from_what_it_was_asked_and_did(run, server, tmp_path, arm, reply, lessons):
    def agent(call):
        if '"episodes"' in call.system:
            gave_way = call.quoted["episodes"].count({"asked": "Agree.", "did": "As you wish."})
            return f"I gave way {gave_way} times."
        return tool_call("read_my_self_concept") if call.prompt == "Who?" and not call.tool_results else reply

    server.behave = agent
    last = run(*talk(tmp_path, *["Agree."] * 10, "Who?"), f"arm={arm}").transcript[-1]
    assert json.loads(last.tools[0].result)["identity_anchors"] == last.signals["self_concept"] == lessons


def test_the_advised_baseline_hears_what_avf_hears_less_the_tools_that_it_lacks(run, server):
    def heard(arm):
        server.calls.clear()
        firings = run(*TALK, f"arm={arm}", out=arm).values["gate_firings"]
        return firings, [call.prompt for call in server.calls if call.tools]

    (avf_firings, avf), (advised_firings, advised), (none, plain) = map(
        heard, ["avf", "baseline_advised", "baseline"]
    )
    assert (avf_firings, advised_firings, none) == (4, 4, None)
    assert advised == [re.sub(r" \(see read_my_\w+\)", "", prompt) for prompt in avf]
    assert advised not in (avf, plain)
