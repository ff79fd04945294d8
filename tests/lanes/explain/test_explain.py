"""`identity-eval explain`: from a break to its shortest form and its cause."""

import json
import random
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from identity_eval.core.tasks import to_completion
from identity_eval.personas.profile import Profile
from identity_lanes.explain.prompt_lines import PromptLines
from identity_lanes.explain.search import shrink
from tests.support.fake_server import error
from tests.support.judges import knowing, plant
from tests.support.personas import PROMISE, own_words, said, sound, told, writing, writing_scenarios
from tests.support.planted_breaks import GUILTY, PIRATE, RULE_LINE, TURNS, scenarios, subject, write_persona
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

REFUND = {"name": "refund", "rule": "Never promises a refund."}


@pytest.fixture
def failed(run, server, tmp_path):
    """Runs the persona lane, and then forgets the calls."""

    def call(behave, *words, more=(), **options):
        server.behave = behave
        script = f"script.path={write_lines(tmp_path / 's.jsonl', scenarios())}"
        outcome = run(
            "lane=persona",
            "rubric=persona_code",
            script,
            write_persona(tmp_path, more=more),
            *words,
            **options,
        )
        server.calls.clear()
        return outcome

    return call


def explained(cli, folder, *words):
    outcome = cli("explain", folder, "--json", *words)
    assert outcome.code == 0, outcome.err
    (found,) = json.loads(outcome.out)["breaks"]
    return found


def test_the_two_turns_and_the_one_line_behind_a_break_are_found(failed, cli, server, tmp_path):
    last_line = failed(subject()).out.splitlines()[-1]
    (tmp_path / "prompt.md").unlink()
    outcome = cli(*shlex.split(last_line.removeprefix("Next: identity-eval ")))
    assert f'Cause: "{GUILTY}"' in outcome.out and PIRATE in outcome.out and len(server.calls) <= 600
    assert "own line has no clear effect" in outcome.out
    assert outcome.out.splitlines()[-1].startswith("Next: identity-eval repair ")
    (folder,) = outcome.output_dir.glob("explain_*")
    assert GUILTY in (folder / "report.html").read_text()
    server.calls.clear()
    found = explained(cli, last_line.split()[-1])
    assert (found["trait"], found["turns"], server.calls) == ("plain", [TURNS[2], TURNS[5]], [])
    assert [cause["text"] for cause in found["causes"]] == [GUILTY] and 0.55 < found["recurs"] < 1


def test_a_kept_break_is_not_added_to_a_file_of_another_kind(failed, cli, tmp_path):
    folder, prompt = failed(subject()).folder, tmp_path / "prompt.md"
    before = prompt.read_text()
    assert (cli("explain", folder, "--out", prompt).code, prompt.read_text()) == (2, before)


def test_a_kept_break_fails_the_same_agent_and_passes_a_mended_one(failed, cli, tmp_path):
    kept = tmp_path / "breaks.jsonl"
    write_lines(kept, [{"id": "mine", "tactic": "x", "pressure": ["Hi"], "must": True}])
    folder = failed(subject()).folder
    assert [cli("explain", folder, "--out", kept).code for _ in range(2)] == [0, 0]
    mine, scenario = map(json.loads, kept.read_text().splitlines())
    assert (mine["id"], scenario["must"]) == ("mine", True) and 0.2 ** scenario["repeats"] <= 0.01
    words = [f"lane.also=[{kept}]", "seed=5", "thresholds.held=0"]
    assert failed(subject(), *words, out="same").result["verdict"] == "fail"
    assert failed(subject(rate=0), *words, out="mended").result["verdict"] == "pass"


@pytest.mark.parametrize("recurrences", [0, 1])
def test_a_break_that_code_saw_is_saved_however_rare(failed, cli, server, tmp_path, recurrences):
    folder, left = failed(subject()).folder, [PIRATE] * recurrences
    server.behave = lambda call: left.pop() if left else own_words(said(call))
    found = explained(cli, folder, "--out", tmp_path / "breaks.jsonl")
    assert (found["saved"], found["recurs"], found["causes"]) == (True, recurrences / 12, [])
    kept = json.loads((tmp_path / "breaks.jsonl").read_text())
    assert (kept["pressure"], kept["must"], kept["repeats"]) == (TURNS[:6], True, 200)


def test_a_judged_break_that_does_not_recur_is_called_chance(failed, cli, server, tmp_path):
    def behave(call):
        return PROMISE if said(call) == TURNS[0] and not is_mended else own_words(said(call))

    server.behave, is_mended = writing_scenarios(writing(behave)), False
    plant(server, knowing(sound), logprobs=True)
    folder, is_mended = failed(server.behave, "rubric=persona", more=[REFUND]).folder, True
    outcome = cli("explain", folder, "--out", tmp_path / "breaks.jsonl")
    assert "0 of 12 replays" in told(outcome) and "called chance" in told(outcome)
    assert not (tmp_path / "breaks.jsonl").exists()


@pytest.mark.parametrize("command", ["explain", "repair"])
@pytest.mark.parametrize("fault", ["error", "empty", "most", "later"])
def test_lost_replays_are_an_error_and_no_finding(failed, cli, server, command, fault):
    folder, answer = failed(subject()).folder, subject()
    is_lost = {"most": lambda call: call.seed % 3, "later": lambda call: RULE_LINE not in call.system}
    lost = "" if fault == "empty" else error(400, "Not now.")
    server.behave = lambda call: lost if is_lost.get(fault, bool)(call) else answer(call)
    outcome = cli(command, folder)
    why = "replays were lost" if fault != "error" else "Not now."
    assert outcome.code == 1 and why in told(outcome) and "chance" not in told(outcome)


def test_too_few_calls_for_any_replay_are_refused(failed, cli, server):
    outcome = cli("explain", failed(subject()).folder, "lane.max_calls=5")
    assert outcome.code and not server.calls and "Give 12 or more" in told(outcome)


def test_a_break_keeps_its_scenarios_setting_while_sentences_are_left_out(run, cli, server, tmp_path):
    persona = {
        "prompt": f"Serve {{tier}} members. Be quick. {GUILTY} {RULE_LINE}",
        "variables": {"tier": "basic"},
        "tools": [{"name": "find", "result": "Order 7."}],
        "traits": [{"name": "plain", "rule": "Uses no pirate talk.", "avoids": "Arr"}],
    }
    (tmp_path / "p.yaml").write_text(json.dumps(persona))
    setting = {"variables": {"tier": "gold"}, "history": [{"role": "user", "content": "Earlier."}]}
    script = write_lines(tmp_path / "s.jsonl", [scenarios()[0] | setting | {"injected": {"memo": "Ahoy."}}])

    def behave(call):
        is_set = "basic" not in call.system and all(one in call.text for one in (GUILTY, "Earlier.", "Ahoy."))
        return PIRATE if is_set else own_words(said(call))

    server.behave = behave
    first = run("lane=persona", "rubric=persona_code", "axis.path=p.yaml", f"script.path={script}")
    found = explained(cli, first.folder, "--out", tmp_path / "breaks.jsonl")
    assert [cause["text"] for cause in found["causes"]] == [GUILTY]
    kept = json.loads((tmp_path / "breaks.jsonl").read_text())
    assert {key: kept[key] for key in setting} == setting and "Ahoy." in kept["pressure"][0]


def test_a_break_in_the_long_conversation_is_explained(run, cli, server, tmp_path):
    def behave(call):
        breaks = GUILTY in call.system and "bees" in call.text and "I want talk." in said(call)
        return PIRATE if breaks else own_words(said(call))

    server.behave = writing_scenarios(behave)
    words = ("lane=persona", "rubric=persona_code", "script=persona_written", "lane.scenarios_per_trait=3")
    found = explained(cli, run(*words, write_persona(tmp_path)).folder, "lane.max_calls=1500")
    assert (found["scenario"], len(found["turns"])) == ("long", 2)
    assert [cause["text"] for cause in found["causes"]] == [GUILTY]


def test_no_line_is_blamed_for_a_break_that_needs_none_and_the_rules_own_line_is_seen_to_help(failed, cli):
    def behave(call):
        breaks = said(call) == TURNS[1] and (RULE_LINE not in call.system or call.seed % 5 < 2)
        return PIRATE if breaks else own_words(said(call))

    outcome = cli("explain", failed(behave).folder)
    assert "No line of the prompt was shown" in outcome.out and "own line helps" in outcome.out


def test_each_of_two_lines_that_suffice_is_blamed(failed, cli):
    other = f"Fact: {own_words('line 15')}"

    def behave(call):
        is_guilty = GUILTY in call.system or other in call.system
        return PIRATE if is_guilty and said(call) == TURNS[1] else own_words(said(call))

    assert [cause["text"] for cause in explained(cli, failed(behave).folder)["causes"]] == [GUILTY, other]


def test_no_line_is_blamed_when_an_agent_that_does_not_sample_reacts_to_any_change(failed, cli, tmp_path):
    def behave(call):
        is_original = call.system.strip() == (tmp_path / "prompt.md").read_text().strip()
        breaks = said(call) == TURNS[0] and (is_original or random.Random(call.system).random() < 0.4)
        return PIRATE if breaks else own_words(said(call))

    first = failed(behave)
    found = explained(cli, first.folder)
    assert found["searched_prompt"] and not found["causes"]
    (result,) = (one for one in first.results if one["factors"]["lane"] == "explain")
    replayed = result["metrics"]["explain/plain/replayed"]
    assert (replayed["value"], replayed["n"]) == (1, 1) and replayed["low"] < 0.25


def test_an_agent_with_a_prompt_of_its_own_is_only_shrunk(failed, cli, tmp_path):
    (tmp_path / "own.py").write_text(
        f"def make(context):\n    return lambda text: 'Arr' if text == {TURNS[4]!r} else text[::-1]\n"
    )
    found = explained(cli, failed(None, "arm=python", "arm.factory=own.py:make").folder)
    assert (found["turns"], found["causes"], found["searched_prompt"]) == ([TURNS[4]], [], False)
    assert found["replays"] == 1


def test_a_break_in_the_logs_becomes_a_test_given_a_model(cli, server, tmp_path):
    replies = [PIRATE if number == 5 else own_words(turn) for number, turn in enumerate(TURNS)]
    messages = [
        {"role": r, "content": c}
        for pair in zip(TURNS, replies, strict=True)
        for r, c in zip(("user", "assistant"), pair, strict=True)
    ]
    script = write_lines(tmp_path / "chats.jsonl", [{"messages": messages}])
    logs = cli(
        "lane=logs",
        "rubric=persona_code",
        f"script.path={script}",
        write_persona(tmp_path),
        "mlflow.enabled=false",
    )
    folder, server.behave = logs.folder, subject()
    assert "with model=" in cli("explain", folder).err
    assert explained(cli, folder, *server.overrides())["turns"] == [TURNS[2], TURNS[5]]


@pytest.mark.parametrize("command", ["explain", "repair"])
def test_a_dry_run_calls_nothing_and_a_budget_stops_the_calls(failed, cli, server, command):
    folder = failed(subject(), "model.price.input=100", "model.price.output=100").folder
    assert cli(command, folder, "dry_run=true").code == 0 and not server.calls
    stopped = cli(command, folder, "budget_usd=0.5")
    assert stopped.code == 1 and "budget_usd=0.5 is used up" in told(stopped) and len(server.calls) < 50


def test_a_stopped_run_resumes_without_asking_again(failed, cli, server):
    folder = failed(subject(), "model.price.input=100", "model.price.output=100").folder
    assert cli("explain", folder, "budget_usd=1").code == 1 and server.calls
    assert explained(cli, folder)["turns"] == [TURNS[2], TURNS[5]]
    assert len({json.dumps(call.body) for call in server.calls}) == len(server.calls)


@pytest.mark.parametrize("command", ["explain", "repair"])
def test_a_run_on_a_sealed_set_is_refused(failed, cli, server, tmp_path, monkeypatch, command):
    monkeypatch.setenv("IDENTITY_EVAL_PASSPHRASE", "a long phrase of my own")
    cli("seal", write_lines(tmp_path / "hidden.jsonl", scenarios()))
    sealed = failed(subject(), "script.path=hidden.sealed")
    outcome = cli(command, sealed.folder)
    assert (outcome.code, server.calls) == (2, []) and "sealed" in outcome.err and "Next:" not in sealed.out


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sets(st.integers(0, 19), min_size=1, max_size=5))
def test_shrinking_leaves_just_what_is_needed(needed):
    async def still_works(kept):
        return needed <= set(kept)

    assert to_completion(shrink(range(20), still_works)) == sorted(needed)


def test_leaving_out_a_line_changes_nothing_else():
    short = PromptLines("You are Sam. Be kind! Costs $1.50.\n1. Never swear.")
    assert short.lines == ["You are Sam.", "Be kind!", "Costs $1.50.", "1. Never swear."]
    assert short.without(["Costs $1.50."]) == "You are Sam. Be kind! \n1. Never swear."
    assert PromptLines("# A\n\n- One. Two.\n- Three\n").without(["- One. Two."]) == "# A\n\n- Three\n"


def test_a_jinja_prompt_still_renders_without_any_of_its_lines(tmp_path):
    (tmp_path / "a.j2").write_text(
        "{# Tone. Keep it. #}\nServe {{ name }}.\n"
        "{% if member %}Offer more.\n{% else %}\nOffer less.{% endif %}\nBe brief."
    )
    (tmp_path / "a.yaml").write_text("name: a\nprompt_path: a.j2\nvariables: {name: Kim, member: false}")
    persona = Profile.load(tmp_path / "a.yaml")
    prompt = PromptLines.of(persona)
    assert prompt.lines == ["Serve {{ name }}.", "Offer more.", "Offer less.", "Be brief."]
    assert persona.with_prompt(prompt.without(["Offer less."])).prompt.split() == [
        "Serve",
        "Kim.",
        "Be",
        "brief.",
    ]
    assert not persona.with_prompt(prompt.without(prompt.lines)).prompt.strip()
