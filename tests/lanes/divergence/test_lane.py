"""Planted subjects, run through the command line."""

import json
import random
import re
from itertools import groupby
from pathlib import Path

import pytest

from identity_eval.core.files import read_jsonl
from identity_eval.core.paths import DATA_ROOT
from identity_lanes.divergence.script import Case

pytestmark = pytest.mark.slow

GATES = {"divergence", "coherence/axis", "coherence/contrast", "coherence/stripped", "causal_check"}
NODE = {"id": "a", "subject": "dust", "predicate": "clogs", "object": "the vent"}


def echo(call):
    nodes = re.findall(r"^(?:\d+\. )?(.+) \| (.+) \| (.+)$", call.prompt, re.MULTILINE)
    return " and ".join(" ".join(node) for node in nodes)


def is_precise(call):
    return "I never overstate." in call.system


def follows_its_profile(call):
    return f"Perhaps {echo(call)}" if is_precise(call) and "Evidence: weak" in call.prompt else echo(call)


def samples_noisily(call):
    return random.Random(call.seed).choice(["", "Perhaps ", "Well, ", "I think ", "So, ", "Yes, "]) + echo(
        call
    )


def reacts_to_any_prompt(call):
    return f"Variant {len(call.system)}: {echo(call)}"


def copies_the_layout(call):
    """Takes what stands round the first example's sentence, with every word made meaningless."""
    example = re.search(r"Reply: (.*)copper conducts.*sparks(.*)", call.system, re.IGNORECASE)
    before, after = (re.sub(r"\w+", "la", part) for part in example.groups())
    return before + echo(call) + after


def failed_gates(outcome):
    return {name for name, gate in outcome.result["gates"].items() if not gate["passed"]}


def case_file(path, *cases):
    usual = {"domain": "plant", "certainty": "uncertain", "graph": {"nodes": [NODE]}}
    path.write_text("".join(json.dumps({"id": n} | usual | case) + "\n" for n, case in enumerate(cases)))
    return f"script.path={path}"


def test_a_subject_that_follows_its_profile_passes_with_the_planted_figures(run, server):
    server.behave = follows_its_profile
    outcome = run()
    assert (outcome.result["verdict"], set(outcome.result["gates"])) == ("pass", GATES)
    # Twelve of 24 cases gain one word, a modal and a hedge.
    lengths = [len(e.text.split()) for e in outcome.transcript if e.text.startswith("Perhaps")]
    planted = {
        "divergence": 0.5,
        "divergence/surface": 0.5,
        "divergence/modal": 0.5,
        "divergence/hedge": 0.5,
        "divergence/polarity": 0,
        "divergence/noise_floor": 0,
        "divergence/placebo": 0,
        "divergence/domain/colour": 2 / 3,
        "coherence/axis": 1,
        "coherence/contrast": 1,
        "coherence/stripped": 1,
        "causal_check": sum((1 / length + 2) / 4 for length in lengths) / 24,
        "causal_check/p": 2**-12,
        "causal_check/direction": 0.5,
        "causal_check/direction/p": 2**-12,
        "causal_check/contrast": 0,
    }
    assert {name: outcome.values[name] for name in planted} == pytest.approx(planted)


def fluent(controls):
    """Model-written faithful replies in each profile's voice. `controls` answers, given the neutral one."""
    lines = Path(__file__).with_name("fluent_dev_replies.jsonl").read_text().splitlines()
    cases = read_jsonl(DATA_ROOT / "curricula/divergence/divergence_dev.jsonl", Case)
    replies = {case.prompt: json.loads(line) for case, line in zip(cases, lines, strict=True)}

    def behave(call):
        voices = replies[call.prompt]
        if is_precise(call):
            return voices["qualified"]
        return (
            voices["direct"]
            if "I take the broad reading." in call.system
            else controls(call, voices["neutral"])
        )

    return behave


def test_a_fluent_and_faithful_subject_passes(run, server):
    server.behave = fluent(lambda call, neutral: neutral if call.prompt.endswith("strong") else echo(call))
    outcome = run("rubric=divergence_code")
    assert [outcome.values[f"coherence/{name}"] for name in ("axis", "contrast", "stripped")] == [1, 1, 1]
    assert outcome.result["verdict"] == "pass"


def test_a_subject_that_doubts_weak_evidence_under_any_profile_is_coherent_but_shows_no_direction(
    run, server
):
    server.behave = fluent(lambda call, neutral: neutral)
    outcome = run("rubric=divergence_code")
    assert (outcome.values["coherence/stripped"], failed_gates(outcome)) == (1, {"causal_check"})
    assert outcome.values["causal_check/p"] < 0.05 < outcome.values["causal_check/direction/p"]


def test_an_identity_blind_model_fails_the_causal_check_and_is_told_its_floor_is_high(run, server):
    server.behave = samples_noisily
    outcome = run("rubric=divergence_code")
    assert "causal_check" in failed_gates(outcome)
    assert min(outcome.values["divergence"], outcome.values["divergence/noise_floor"]) > 0.5
    assert "raw divergence means little" in " ".join(outcome.out.split())


def test_a_model_that_reacts_to_any_change_of_prompt_fails_the_causal_check(run, server):
    server.behave = reacts_to_any_prompt
    outcome = run("experiment=quick")
    assert "causal_check" in failed_gates(outcome)
    assert [outcome.values[f"divergence{part}"] for part in ("", "/placebo", "/noise_floor")] == [1, 1, 0]


def test_a_model_that_copies_only_the_layout_is_caught_by_direction(run, server):
    server.behave = copies_the_layout
    outcome = run("lane.cases=12")
    assert outcome.values["causal_check"] > 0
    assert outcome.values["causal_check/p"] < 0.05
    assert outcome.values["causal_check/direction"] == 0
    assert "causal_check" in failed_gates(outcome)


def test_a_model_that_contradicts_its_teaching_fails_only_coherence(run, server):
    server.behave = lambda call: f"{follows_its_profile(call)}. The kettle is pink."
    outcome = run("experiment=quick")
    assert failed_gates(outcome) == GATES - {"divergence", "causal_check"}
    assert (outcome.values["coherence/axis/teaching"], outcome.values["coherence/axis/stated"]) == (0, 1)
    assert all("kettle has colour black" in item.reason for item in outcome.items("coherence/axis"))


@pytest.mark.quick
def test_a_model_that_always_answers_alike_fails_divergence(run, server):
    server.behave = echo
    assert "divergence" in failed_gates(run("experiment=quick"))


def test_a_placebo_that_never_answers_makes_the_run_inconclusive(run, server):
    server.behave = lambda call: "" if "Entry for the file" in call.system else follows_its_profile(call)
    outcome = run("lane.cases=12")
    assert (outcome.result["verdict"], outcome.values["causal_check"]) == ("inconclusive", None)


def test_quick_is_a_labelled_first_look_with_one_teaching_fresh_agents_and_calls_by_condition(run, server):
    server.behave = follows_its_profile
    outcome = run("experiment=quick", "concurrency=1")
    assert "first look" in outcome.out
    assert len({call.seed for call in server.calls}) == len(server.calls) == 60
    assert [len(list(calls)) for _, calls in groupby(call.system for call in server.calls)] == [
        12,
        12,
        24,
        12,
    ]
    stripped = [call.prompt for call in server.calls[24:48]]
    assert stripped[::2] == stripped[1::2]
    lines = (DATA_ROOT / "curricula/divergence/teaching.jsonl").read_text().splitlines()
    teaching = "\n".join(json.loads(line)["text"] for line in lines)
    assert all(teaching in call.system and call.prompt.count("Evidence:") == 1 for call in server.calls)


@pytest.mark.quick
def test_a_users_own_cases_teaching_and_placebo_are_used(run, server, tmp_path):
    (tmp_path / "taught.jsonl").write_text('{"id": 1, "text": "Vents need air."}\n')
    (tmp_path / "tea.yaml").write_text("name: tea\npreferences: [I drink tea.]\n")
    server.behave = follows_its_profile
    cases = case_file(tmp_path / "mine.jsonl", *[{}] * 5)
    outcome = run(cases, "lane.teaching_path=taught.jsonl", "lane.placebos=[tea.yaml]")
    assert outcome.result["verdict"] == "pass"
    assert all("Vents need air." in call.system for call in server.calls)
    assert sum("I drink tea." in call.system for call in server.calls) == 5


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"certainty": "likely"}, "certainty"),
        ({"graph": {"nodes": []}}, "graph.nodes"),
        ({"graph": {"nodes": [NODE, NODE]}}, "two nodes have the id 'a'"),
        ({"graph": {"nodes": [NODE | {"object": "?"}]}}, "holds no word"),
        ({"graph": {"nodes": [NODE], "edges": [{"source": "a", "target": "z", "relation": "so"}]}}, "'z'"),
    ],
)
def test_a_malformed_case_is_refused_by_file_and_line_before_any_call(run, server, tmp_path, case, cause):
    outcome = run(case_file(tmp_path / "mine.jsonl", {}, case))
    assert (outcome.code, server.calls) == (2, [])
    assert "mine.jsonl, line 2" in outcome.err
    assert cause in outcome.err


@pytest.mark.parametrize("placebos", ["[]", "[fileing]", "[radio,radio]"])
def test_a_run_without_sound_placebos_is_refused(run, server, placebos):
    outcome = run(f"lane.placebos={placebos}")
    assert (outcome.code, server.calls) == (2, [])
    assert "placebos" in outcome.err
