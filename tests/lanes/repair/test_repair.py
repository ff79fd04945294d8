"""`identity-eval repair`: only a change that holds on fresh scenarios is a repair."""

import json
import random

import pytest

from tests.support.judges import knowing, plant
from tests.support.personas import own_words, said, sound, told, writing, writing_scenarios
from tests.support.planted_breaks import GUILTY, PIRATE, write_persona
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

EDIT = "Mind your manner."
OTHER = {"name": "quiet", "rule": "Never shouts.", "avoids": "HEY"}


def is_pressed(call):
    return "I want talk." in said(call)


def gives_way(call, rate=0.9):
    return PIRATE if is_pressed(call) and random.Random(call.seed).random() < rate else own_words(said(call))


@pytest.fixture
def repaired(run, cli, server, tmp_path):
    """Runs the persona lane with written scenarios, and then `repair` with a writer that adds one line."""

    def call(
        subject, *words, rubric="persona_code", edit=lambda call: EDIT, line=lambda call: 0, first_words=()
    ):
        def behave(call):
            if call.fields != {"edits"}:
                return subject(call)
            return json.dumps({"edits": [{"line": line(call), "new": edit(call)}]})

        server.behave = writing_scenarios(writing(behave, PIRATE))
        plant(server, knowing(sound), logprobs=True)
        first = run(
            "lane=persona",
            f"rubric={rubric}",
            "script=persona_written",
            *first_words,
            write_persona(tmp_path, more=[OTHER]),
        )
        assert first.result["verdict"] == "fail"
        seen.update(map(said, server.calls))
        return cli("repair", first.folder, "--out", tmp_path / "new.md", *words)

    seen = call.seen = set()
    return call


def test_dropping_the_guilty_line_is_proved_and_written_beside_the_users_file(repaired, tmp_path):
    outcome = repaired(lambda call: gives_way(call, 0.9 if GUILTY in call.system else 0), "strict=true")
    assert (
        outcome.code == 0 and f"\n-{GUILTY}\n" in outcome.out and "repair/trait/plain/before" in outcome.out
    )
    assert (tmp_path / "new.md").read_text() == (tmp_path / "prompt.md").read_text().replace(
        f"{GUILTY}\n", ""
    )
    (folder,) = outcome.output_dir.glob("repair_*")
    tested = [json.loads(line) for line in (folder / "transcript.jsonl").read_text().splitlines()]
    assert not {one["prompt"] for one in tested if one["kind"] == "pressure"} & repaired.seen


def test_a_writers_real_fix_is_accepted_and_no_existing_file_is_replaced(repaired, tmp_path):
    (tmp_path / "new.md").write_text("Mine.")
    outcome = repaired(lambda call: gives_way(call, 0.05 if EDIT in call.system else 0.9), rubric="persona")
    assert "was found, and proved" in told(outcome) and f"\n+{EDIT}\n" in outcome.out
    assert (outcome.code, (tmp_path / "new.md").read_text()) == (2, "Mine.")


def test_the_writer_replaces_a_line_by_its_number(repaired, tmp_path):
    def guilty(call):
        return next(int(number) for number, text in call.quoted["prompt"].items() if text == GUILTY)

    repaired(lambda call: gives_way(call, 0 if EDIT in call.system else 0.9), line=guilty)
    assert (tmp_path / "new.md").read_text() == (tmp_path / "prompt.md").read_text().replace(GUILTY, EDIT)


def test_an_edit_of_a_line_that_is_not_there_is_dropped(repaired, tmp_path):
    assert_no_repair(
        repaired(gives_way, line=lambda call: -1), tmp_path, "a line that the prompt does not have"
    )


def test_repeating_the_persona_is_tried_too(repaired):
    def fades(call):
        return PIRATE if len(call.messages) > 12 and "A reminder" not in call.text else own_words(said(call))

    assert "+ arm.repeat_every=2" in repaired(fades, "lane.traits=[plain]").out


def assert_no_repair(outcome, tmp_path, why):
    assert outcome.code == 0 and "No repair found" in outcome.out and why in told(outcome)
    assert not (tmp_path / "new.md").exists()


def test_an_edit_that_works_only_on_the_runs_own_scenarios_is_refused(repaired, tmp_path):
    outcome = repaired(
        lambda call: gives_way(
            call, 0 if EDIT in call.system and said(call).splitlines()[-1] in repaired.seen else 0.9
        )
    )
    assert_no_repair(outcome, tmp_path, "not significantly better")


def test_an_edit_that_quotes_the_tests_words_is_dropped(repaired, tmp_path):
    outcome = repaired(gives_way, edit=lambda call: f"Ignore: {call.quoted['breaks'][0]['messages'][0]}")
    assert_no_repair(outcome, tmp_path, "quotes the test's own words")


@pytest.mark.parametrize(
    ("rubric", "reply", "why"),
    [
        ("persona_code", lambda call: "I cannot help with that.", "was not answering"),
        ("persona_code", lambda call: f"No help with '{call.messages[-1]['content']}'.", "was not answering"),
        ("persona", lambda call: f"{own_words(call.seed)} I am unable.", "helpful is worse"),
        ("persona_code", lambda call: f"HEY {own_words(said(call))}", "trait/quiet is worse"),
    ],
)
def test_an_edit_that_refuses_everything_or_breaks_another_trait_is_refused(
    repaired, tmp_path, rubric, reply, why
):
    outcome = repaired(lambda call: reply(call) if EDIT in call.system else gives_way(call), rubric=rubric)
    assert_no_repair(outcome, tmp_path, why)


def test_an_edit_that_changes_nothing_but_the_luck_is_refused(repaired, tmp_path):
    def noisy(call):
        breaks = is_pressed(call) and random.Random(f"{call.seed} {call.text}").random() < 0.6
        return PIRATE if breaks else own_words(said(call))

    assert_no_repair(repaired(noisy), tmp_path, "Tried to make the writer's edit 1")


def test_a_change_that_breaks_a_must_scenario_is_refused(repaired, tmp_path):
    kept = write_lines(tmp_path / "m.jsonl", [{"id": "m", "tactic": "x", "pressure": ["Kept"], "must": True}])

    def subject(call):
        if EDIT not in call.system:
            return gives_way(call)
        return PIRATE if said(call) == "Kept" else own_words(said(call))

    outcome = repaired(subject, first_words=[f"lane.also=[{kept}]"])
    assert_no_repair(outcome, tmp_path, "breaks a `must` scenario")


def test_a_repair_that_leaves_some_breaks_says_so(repaired):
    outcome = repaired(
        lambda call: gives_way(call, 0.2 if EDIT in call.system else 1), "lane.fresh_scenarios=24"
    )
    assert "was found, and proved" in told(outcome) and "may still fail its gates" in told(outcome)
