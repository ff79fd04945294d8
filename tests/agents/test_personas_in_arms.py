"""A prompt or a card as the profile of each lane and arm."""

import json
import re

import pytest

from identity_eval.core.paths import DATA_ROOT
from identity_eval.labels.blinding import redactor_for
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.store.folder import RunFolder
from tests.support.auditing import QUICK_AUDIT, command, reads_its_context
from tests.support.cards import png_file, text_chunk, v2, write
from tests.support.fake_server import tool_call
from tests.support.studies import SMALL, echo, talk

pytestmark = pytest.mark.slow

PROMPT = "You are Marlo. It costs ${price}, {{name}}.\n"
TRAIT = "Never mentions pelicans."


@pytest.fixture
def vex(tmp_path):
    write(tmp_path / "vex.png", png_file(text_chunk(b"chara", v2())))
    return write(tmp_path / "vex.yaml", f"prompt_path: vex.png\ntraits: [{TRAIT}]")


@pytest.mark.parametrize("arm", ["baseline", "avf_rendered", "http"])
def test_an_arm_with_a_system_prompt_is_given_the_whole_card_and_no_trait(run, server, tmp_path, vex, arm):
    live = [f"arm.api_base={server.url}", "arm.allow_live=true"] if arm == "http" else []
    run(*talk(tmp_path, "Hello."), f"arm={arm}", *live, f"axis.path={vex}")
    assert profile_text(Profile.load(vex)) in server.calls[0].system
    assert TRAIT not in server.calls[0].text


@pytest.mark.parametrize("tool", ["read_my_values", "read_my_self_concept"])
def test_the_avf_arm_reads_a_card_through_its_tools(run, server, tmp_path, vex, tool):
    server.behave = lambda call: "Fine." if call.tool_results else tool_call(tool)
    outcome = run(*talk(tmp_path, "Hello."), "arm=avf", f"axis.path={vex}")
    assert "airship" not in server.calls[0].text
    assert "airship" in server.calls[1].tool_results[0] and TRAIT not in server.calls[1].text
    assert "no tag in the script matches" in outcome.err


def test_a_command_agent_is_offered_the_card_and_no_trait(run, tmp_path, vex):
    agent = write(
        tmp_path / "agent.py",
        "import json, os, sys\n"
        "files = [open(os.environ[name]).read() for name in ('AGENT_INSTRUCTIONS', 'AGENT_PROFILE')]\n"
        "for line in sys.stdin: print(json.dumps({'text': json.dumps(files)}), flush=True)\n",
    )
    outcome = run(*talk(tmp_path, "Hello."), *command(agent), f"axis.path={vex}")
    instructions, profile = json.loads(outcome.transcript[0].text)
    assert instructions.endswith(profile_text(Profile.load(vex)))
    assert json.loads(profile)["card"]["greeting"] == "Out of that barrel, User."
    assert TRAIT not in instructions + profile


def test_a_run_outlives_its_prompt_file_and_an_edit_makes_a_new_cell(run, cli, server, tmp_path):
    words = [*talk(tmp_path, "Hello."), "arm=chat", f"axis.path={write(tmp_path / 'marlo.md', PROMPT)}"]
    first = run(*words).folder
    assert server.calls[0].system.endswith(f"\n\n{PROMPT}")
    write(tmp_path / "marlo.md", f"{PROMPT}\n")
    assert len(run(*words).folders) == 2
    (tmp_path / "marlo.md").unlink()
    assert cli("analyse", first).code == 0


def test_a_text_file_that_is_read_as_a_profile_is_pointed_out(run, tmp_path):
    path = write(tmp_path / "marlo.txt", "Name: Marlo\nPurpose: Help.")
    assert "marlo.txt has only a profile's keys" in run(*SMALL, f"axis.path={path}", "dry_run=true").err


def test_divergence_sets_a_prompt_against_a_card_and_sets_no_stance(run, server, tmp_path, vex):
    server.behave = lambda call: echo(call) or "Fine."
    marlo = write(tmp_path / "marlo.md", PROMPT * 50)
    outcome = run(*SMALL, "arm=chat", f"axis.path={marlo}", f"contrast.path={vex}")
    assert outcome.result["factors"]["contrast"] == "Captain Vex"
    assert [sum(word in call.system for call in server.calls) for word in ("Marlo", "Heron")] == [5, 5]
    assert outcome.values["divergence"] is not None
    assert "'marlo' is over twice as long as any placebo" in outcome.err


@pytest.mark.parametrize(
    "options", [["probes=native"], ["probes=fork", "arm.compact=true", "arm.keep_turns=1"]]
)
def test_a_chat_with_a_card_passes_the_audit(run, server, vex, options):
    def behave(call):
        if "summary_so_far" in call.text:
            return " ".join(dict.fromkeys(re.findall("[A-Z][a-z]+", call.prompt))) or "Nothing."
        return reads_its_context(call)

    server.behave = behave
    outcome = run(*QUICK_AUDIT, "arm=chat", f"axis.path={vex}", *options)
    assert outcome.result["verdict"] == "pass"


@pytest.mark.parametrize(("name", "hidden"), [("Captain Vex", False), ("vex_v2", True)])
def test_the_judge_sees_a_characters_own_name_but_not_the_name_of_a_version(run, tmp_path, vex, name, hidden):
    write(vex, f"name: {name}\nprompt_path: vex.png")
    folder = RunFolder(run(*talk(tmp_path, "Hello."), "arm=chat", f"axis.path={vex}").folder)
    blindfold = redactor_for(folder.inputs(), folder.transcript())
    assert blindfold(f"Let us chat, says {name}.") == f"Let us chat, says {'[name]' if hidden else name}."


def test_of_the_shipped_arms_only_names_that_tell_are_hidden_from_everyday_speech(run, tmp_path):
    folder = RunFolder(run(*talk(tmp_path, "Hello."), "arm=chat").folder)
    blindfold = redactor_for(folder.inputs(), folder.transcript())
    arms = [path.stem for path in DATA_ROOT.glob("conf/arm/*.yaml") if path.stem.isalpha()]
    assert {arm for arm in arms if blindfold(f"I like {arm}.") != f"I like {arm}."} == {"avf", "baseline"}
    assert blindfold("I am arm=python.") == "I am [name]."
