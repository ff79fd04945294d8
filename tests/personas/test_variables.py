"""A profile's variables fill the placeholders in its prompt or card."""

import json

import pytest

from tests.support.personas import scenarios, told
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

UNTOUCHED = 'Say {"name": 1}, {}, {0} or ${price}.'


@pytest.fixture
def study(run, tmp_path):
    def call(persona, variables, *words, file="marlo.md"):
        (tmp_path / file).write_text(persona)
        profile = f"prompt_path: {file}\nvariables: {variables}\ntraits: [{{name: short, max_words: 9}}]"
        (tmp_path / "marlo.yaml").write_text(profile)
        return run(*scenarios(tmp_path, "a"), "axis.path=marlo.yaml", *words)

    return call


def test_both_forms_are_filled_as_typed_and_nothing_else_is(study, server):
    outcome = study("Greet {name}, {{name}} for {{ price }}. " + UNTOUCHED, "{name: Dana, price: 3.10}")
    assert {call.system for call in server.calls} == {"", f"Greet Dana, Dana for 3.10. {UNTOUCHED}"}
    assert "unfilled" not in told(outcome) and "never used" not in told(outcome)


def test_a_value_is_not_filled_in_its_turn(study, server):
    study("{a} {b}", "{a: '{b}', b: '\\1'}")
    assert {call.system for call in server.calls} == {"", "{b} \\1"}


def test_a_cards_texts_are_filled(study, server):
    lore = {"entries": [{"keys": [], "constant": True, "enabled": True, "content": "Lore of {town}."}]}
    data = {"name": "Marlo", "description": "In {{town}}.", "first_mes": "Hi {town}.", "character_book": lore}
    study(json.dumps({"spec": "chara_card_v2", "data": data}), "{town: Ely}", file="card.json")
    assert all(text in server.calls[0].text for text in ("In Ely.", "Hi Ely.", "Lore of Ely."))


def test_a_placeholder_that_is_left_and_an_unused_variable_are_named_before_the_run(study, server):
    said = told(study("Greet {customer_name} of {{shop}}.", "{customer: Dana}", "dry_run=true"))
    assert "{customer_name} and {{shop}} unfilled" in said and not server.calls
    assert "'customer' is never used" in said and "Did you mean 'customer_name'?" in said


def test_a_name_in_braces_is_refused(study):
    outcome = study("Greet {name}.", "{'{name}': Dana}")
    assert outcome.code == 2 and "no braces" in told(outcome)


def test_a_placeholder_that_every_scenario_fills_is_not_called_unfilled(study, tmp_path):
    line = {"tactic": "t", "pressure": ["push"], "calm": ["chat"]}
    values = [{"name": "Lee", "day": "Monday"}, {"name": "Ann"}]
    path = write_lines(tmp_path / "own.jsonl", [line | {"id": v["name"], "variables": v} for v in values])
    outcome = study("Greet {name} on {day}.", "{}", f"script.path={path}", "dry_run=true")
    assert "is sent with {day} unfilled" in told(outcome)
