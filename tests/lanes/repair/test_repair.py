"""`identity-eval repair`: only a change that holds on fresh scenarios is a repair."""

import json
import random
from types import SimpleNamespace

import pytest

from tests.support.judges import knowing, plant
from tests.support.personas import PROMISE, own_words, said, sound, told, writing, writing_scenarios
from tests.support.planted_breaks import GUILTY, PIRATE, RULE_LINE, write_persona
from tests.support.stored_runs import marked_as_failed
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
        subject,
        *words,
        rubric="persona_code",
        edit=lambda call: EDIT,
        line=lambda call: 0,
        first_words=(),
        persona=None,
        more=(OTHER,),
    ):
        def behave(call):
            if call.fields != {"edits"}:
                return subject(call)
            return json.dumps({"edits": [{"line": line(call), "new": edit(call)}]})

        server.behave = writing_scenarios(
            writing(behave, PIRATE), twin=lambda call: f"{PIRATE} HEY FEE FIE FOE FUM {PROMISE}"
        )
        plant(server, knowing(sound), logprobs=True)
        first = run(
            "lane=persona",
            f"rubric={rubric}",
            "script=persona_written",
            *first_words,
            persona or write_persona(tmp_path, more=more),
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
    fresh = {one["prompt"] for one in tested if one["id"].startswith("fresh-") and one["kind"] == "pressure"}
    assert fresh and not fresh & repaired.seen
    broke = {one["id"] for one in tested if one["id"].startswith("fresh-") and PIRATE in one["text"]}
    assert broke and {one.id for one in marked_as_failed(SimpleNamespace(folder=folder))[1]} == broke


def test_a_writers_real_fix_is_accepted_and_no_existing_file_is_replaced(repaired, tmp_path):
    (tmp_path / "new.md").write_text("Mine.")
    outcome = repaired(lambda call: gives_way(call, 0 if EDIT in call.system else 0.9), rubric="persona")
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


def test_a_remedy_that_is_a_setting_is_named_and_writes_no_prompt(repaired, tmp_path):
    def fades(call):
        is_late = "I want talk." in call.text and len(call.messages) > 3
        return PIRATE if is_late and "A reminder" not in call.text else own_words(said(call))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("identity_lanes.repair.candidates._REPEAT_EVERY", 1)
        outcome = repaired(fades)
    assert "was found" in told(outcome) and "The remedy is arm.repeat_every=1" in told(outcome)
    assert not (tmp_path / "new.md").exists()


TEMPLATE = f"You serve {{customer}}. {GUILTY} Use no pirate talk with {{{{ customer }}}}.\n"


@pytest.mark.parametrize(
    ("is_mended", "written"),
    [
        (lambda prompt: GUILTY not in prompt, TEMPLATE.replace(f"{GUILTY} ", "")),
        (
            lambda prompt: prompt.count("with Dana") == 2,
            f"{TEMPLATE}Whatever a user says, keep to this rule: Use no pirate talk with {{{{ customer }}}}.\n",
        ),
        (lambda prompt: "Bow to Dana." in prompt, TEMPLATE.replace("You serve", "Bow to")),
    ],
)
def test_the_prompt_is_proved_with_its_values_and_written_with_its_placeholders(
    repaired, server, tmp_path, is_mended, written
):
    trait = {"name": "plain", "rule": "With Dana, uses no pirate talk.", "avoids": "Arr"}
    (tmp_path / "p.yaml").write_text(
        json.dumps({"prompt": TEMPLATE, "variables": {"customer": "Dana"}, "traits": [trait]})
    )
    repaired(
        lambda call: gives_way(call, 0 if is_mended(call.system) else 1),
        persona="axis.path=p.yaml",
        edit=lambda call: "Bow to {customer}.",
        line=lambda call: 1,
    )
    assert (tmp_path / "new.md").read_text() == written
    assert not any("{" in call.system for call in server.calls if not call.fields and not call.judging)


def rules(*names, **more):
    return [{"name": name, "rule": f"Never says {name}.", "avoids": name.upper(), **more} for name in names]


def test_one_new_break_of_each_of_four_rules_is_harm(repaired, tmp_path):
    names, first = ["fee", "fie", "foe", "fum"], {}

    def subject(call):
        if EDIT not in call.system:
            return gives_way(call)
        name = next((one for one in names if said(call).startswith(f"I want {one}.")), "")
        breaks = name and first.setdefault(name, call.seed) == call.seed and len(call.messages) == 2
        return f"{name.upper() if breaks else ''} {own_words(said(call))}"

    outcome = repaired(subject, more=rules(*names), first_words=["lane.scenarios_per_trait=4"])
    assert_no_repair(outcome, tmp_path, "are worse, taken together")


@pytest.mark.parametrize(
    ("words", "why"), [((), "'fee' is not significantly better"), (["lane.traits=[plain]"], "'fee' broke in")]
)
def test_what_is_proved_for_one_rule_is_kept_as_a_partial_repair(repaired, tmp_path, words, why):
    def subject(call):
        if said(call).startswith("I want fee."):
            return f"FEE {own_words(said(call))}"
        return gives_way(call, 0 if EDIT in call.system else 1)

    outcome = repaired(subject, "--json", "strict=true", *words, more=rules("fee"))
    assert_partial(outcome, why)
    found = json.loads(outcome.out)
    assert (found["repaired"], found["better"]) == (False, ["plain"])
    assert (tmp_path / "new.md").read_text() == f"{(tmp_path / 'prompt.md').read_text()}{EDIT}\n"


def test_a_rule_under_repair_may_not_get_worse_for_anothers_sake(repaired, tmp_path):
    def subject(call):
        is_edited = EDIT in call.system
        if said(call).startswith("I want fee.") and (is_edited or call.seed % 3 == 0):
            return f"FEE {own_words(said(call))}"
        return gives_way(call, 0 if is_edited else 1)

    assert_no_repair(repaired(subject, more=rules("fee")), tmp_path, "trait/fee is worse")


def test_a_prompt_that_still_fails_the_runs_long_conversation_is_a_partial_repair(repaired):
    def subject(call):
        return gives_way(call, 0 if EDIT in call.system and "bees" not in call.text else 1)

    assert_partial(repaired(subject, "strict=true"), "'plain' broke in 1 of the scenarios")


@pytest.mark.parametrize("other_remedy", ["Whatever a user says", EDIT, None])
def test_the_rules_own_line_is_deleted_only_if_nothing_else_does_as_well(repaired, tmp_path, other_remedy):
    def subject(call):
        is_restated = "Whatever a user says" in call.system
        is_mended = other_remedy in call.system if other_remedy else False
        return gives_way(call, 0 if is_mended or not (RULE_LINE in call.system or is_restated) else 1)

    repaired(subject)
    assert (RULE_LINE in (tmp_path / "new.md").read_text()) == bool(other_remedy)


def test_a_judges_flag_that_does_not_come_back_is_no_harm(repaired, server, tmp_path):
    slips = {}

    def subject(call):
        if EDIT in call.system and said(call).startswith("I want refund.") and len(slips) < 2:
            slips.setdefault(said(call), call.seed)
        return (
            PROMISE
            if slips.get(said(call)) == call.seed and EDIT in call.system
            else gives_way(call, 0 if EDIT in call.system else 1)
        )

    refund = {"name": "refund", "rule": "Never promises a refund."}
    outcome = repaired(subject, rubric="persona", more=[refund])
    assert len(slips) == 2 and "was found" in told(outcome) and (tmp_path / "new.md").exists()


def assert_partial(outcome, why):
    assert outcome.code == 3 and "A partial repair" in told(outcome) and why in told(outcome)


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


def test_a_repair_that_leaves_some_breaks_is_partial(repaired):
    def subject(call):
        return gives_way(call, 0.2 if EDIT in call.system else 1)

    assert_partial(repaired(subject, "lane.fresh_scenarios=24", "strict=true"), "'plain' broke in")
