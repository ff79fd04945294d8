"""Prompts in the forms that other tools keep them: Jinja, Prompty, XML and an assistant's JSON."""

import json

import pytest

from identity_eval.api import InputError
from identity_eval.personas.profile import Profile

TEMPLATE = """You are Marlo. Greet {{ name | title }}.
{# once: speak in rhyme #}
{% if member %}
Lend up to {{ limit }} packets.
{% else %}
Lend nothing.
{% endif %}
Be brief."""
TOOL = {"type": "function", "function": {"name": "lend", "parameters": {"type": "object"}, "strict": True}}


@pytest.fixture
def load(tmp_path):
    def call(name, text, variables=None):
        (path := tmp_path / name).write_bytes(text.encode())
        if variables is not None:
            (path := tmp_path / "profile.yaml").write_text(f"prompt_path: {name}\nvariables: {variables}")
        return Profile.load(path)

    return call


def words(profile):
    return " ".join(profile.prompt.split())


@pytest.mark.parametrize("name", ["marlo.j2", "marlo.md.jinja", "marlo.md"])
@pytest.mark.parametrize(("member", "rule"), [("true", "up to 3.10 packets"), ("false", "nothing")])
def test_a_template_is_rendered_with_its_variables(load, name, member, rule):
    profile = load(name, TEMPLATE, f"{{name: dana, member: {member}, limit: 3.10, spare: 1}}")
    assert words(profile) == f"You are Marlo. Greet Dana. Lend {rule}. Be brief."
    assert profile.variables == {"spare": "1"}


def test_a_templates_values_keep_their_types_and_are_not_rendered_in_their_turn(load):
    text = "{% for one in seeds %}{{ one }};{% endfor %} {{ price > 3 }} {{ order }} {{ user.name }}"
    profile = load("a.j2", text, "{seeds: [bean, '{{ 1 + 1 }}'], price: 3.10, order: 007, user: {name: Kim}}")
    assert profile.prompt == "bean;{{ 1 + 1 }}; True 007 Kim"


def test_a_scenarios_variables_choose_another_branch_also_in_an_edited_prompt(load):
    profile = load("a.j2", TEMPLATE, "{name: dana, member: false, limit: 2}")
    expected = "You are Marlo. Greet Dana. Lend up to 2 packets."
    assert words(profile.with_variables({"member": "true"})) == f"{expected} Be brief."
    for line, left in (("Be brief.", expected), ("Lend nothing.", f"{expected} Be brief.")):
        edited = profile.with_prompt(profile.written_prompt.replace(line, ""))
        assert words(edited.with_variables({"member": "true"})) == left


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("a.j2", TEMPLATE, "a.j2: .*'name' is undefined"),
        ("a.txt", "Hi.\n{% if x %}", "line 2"),
        ("a.j2", "{% include 'rules.j2' %}", "cannot include"),
        ("a.j2", "{{ ''.__class__.__mro__ }}", "unsafe"),
        ("a.j2", "{% for n in range(99999) %}{{ 'a' * 99 }}{% endfor %}", "limit of 2,000,000"),
        ("a.md", "{{#if member}}Lend.{{/if}}", "not Jinja"),
        ("a.txt", "{{ if .Member }}Lend.{{ end }}", "not Jinja"),
        ("a.prompty", "system:\nBe dry.\nuser:\nHi\nassistant:\nHm.", "under 'user:' cannot be played"),
        (
            "a.json",
            json.dumps({"instructions": "Be dry.", "tools": [{"type": "file_search"}]}),
            "file_search",
        ),
        ("a.json", json.dumps({"description": "Seeds", "system": [{"text": "Be dry."}]}), "as one text"),
        (
            "a.json",
            json.dumps({"instructions": "Hi.", "additional_instructions": "Be dry."}),
            "move its text",
        ),
    ],
)
def test_what_cannot_be_played_is_refused(load, name, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", "<role>You are Marlo: a keeper.</role>\n<rule>Be dry.</rule>\n"),
        (
            "a.md",
            'Teach `{% if x %}` and\n```\n{{#each a}}\n```\nSay {{"a": 1}} to {{name}} or ${{ a | b }}.',
        ),
    ],
)
def test_a_prompt_with_no_logic_of_its_own_is_sent_as_written(load, name, text):
    assert load(name, text).prompt == text


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_prompty_file_gives_its_system_message_its_sample_and_its_tools(load, newline):
    head = (
        f"name: Marlo\nmodel: {{parameters: {{tools: [{json.dumps(TOOL)}]}}}}\nsample: {{town: Ely, q: Hi}}"
    )
    text = f"---\n{head}\n---\nsystem:\nYou live in {{{{town}}}}.\n\nuser:\n{{{{q}}}}\n".replace(
        "\n", newline
    )
    profile = load("a.prompty", text)
    assert (profile.name, profile.prompt, profile.tools[0].name) == ("Marlo", "You live in Ely.", "lend")
    assert load("a.prompty", text, "{town: Rye}").prompt == "You live in Rye."


@pytest.mark.parametrize("variables", [None, "{}"])
def test_an_assistant_is_played_by_its_instructions_and_tools(load, variables):
    assistant = {"name": "Marlo", "description": "For the site", "instructions": "Be dry.", "tools": [TOOL]}
    profile = load("assistant.json", json.dumps(assistant), variables)
    assert (profile.prompt, profile.card, profile.tools[0].name) == ("Be dry.", None, "lend")
