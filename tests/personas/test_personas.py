"""Prompts, and profiles that hold or name one."""

import pytest

from identity_eval.core.errors import InputError
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from tests.support.cards import v2, write

PROMPT = "  # Marlo\n\nIt costs ${price}, {{name}}: 5\u00a0€.  \n- **Never** refund.\n\n"


@pytest.fixture
def load(tmp_path):
    return lambda name, content: Profile.load(write(tmp_path / name, content))


@pytest.mark.parametrize("name", ["marlo.md", "marlo.TXT"])
@pytest.mark.parametrize("saved", [PROMPT, "\ufeff" + PROMPT.replace("\n", "\r\n")])
def test_a_prompt_is_kept_as_written(load, name, saved):
    profile = load(name, saved)
    assert (profile.name, profile_text(profile), profile.greeting) == ("marlo", PROMPT, "")


@pytest.mark.parametrize(
    "text",
    [
        "Name: Marlo\nTraits:\n- kind\n- brief\n",
        "Name: Marlo\nRole: support\n",
        "---\nname: marlo\n---\nYou are Marlo.\n",
        "Your name: [Marlo\n",
    ],
)
def test_a_prompt_that_looks_like_yaml_is_still_a_prompt(load, text):
    assert load("marlo.md", text).prompt == text


@pytest.mark.parametrize("name", ["p.json", "p.txt", "p.md", "p.png", "p.profile", "p"])
@pytest.mark.parametrize(
    "text", ['{"Name": "old", "preferences": ["Tea."]}', "name: old\npreferences: [Tea.]"]
)
def test_a_profile_loads_under_any_suffix(load, name, text):
    assert load(name, text) == Profile(name="old", preferences=("Tea.",))


def test_a_json_profile_with_a_stray_key_is_not_taken_for_a_card(load):
    with pytest.raises(InputError, match="unknown key 'description'"):
        load("p.json", {"name": "old", "preferences": ["Tea."], "description": "Mine."})


def test_a_profile_without_the_new_keys_is_stored_without_them():
    assert Profile(name="old").model_dump().keys() == Profile.always_hashed


def test_an_inline_prompt_keeps_its_no_break_spaces_and_other_fields_do_not(load):
    profile = load("p.yaml", "Prompt: |\n  5\u00a0€ ${price}\npreferences: [Green\u00a0tea.]\n")
    assert (profile.name, profile.prompt, profile.preferences) == (
        "p",
        "5\u00a0€ ${price}\n",
        ("Green tea.",),
    )
    assert load("pasted.yaml", "prompt: |\n\u00a0\u00a0Be kind.\n").prompt == "Be kind.\n"


def test_prompt_path_is_relative_to_the_profile_and_only_content_is_kept(load, tmp_path):
    write(tmp_path / "team/prompts/marlo.j2", PROMPT)
    profile = load("team/p.yaml", "name: mine\nprompt_path: prompts/marlo.j2\ntraits: [Never refunds.]")
    assert profile == Profile(name="mine", prompt=PROMPT, traits=["Never refunds."])
    assert profile_text(profile) == PROMPT


def test_prompt_path_takes_a_card_from_the_home_folder(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    card = load("home/vex.JSON", v2())
    profile = load("p.yaml", "prompt_path: ~/vex.JSON\npreferences: [Tea.]")
    assert (profile.name, profile.greeting) == ("Captain Vex", card.greeting)
    assert profile_text(profile) == f"{profile_text(card)}\n\nYour preferences:\n- Tea."


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("prompt_path: gone.md", "p.yaml, line 2: prompt_path: .*gone.md: No such file"),
        ("prompt_path: a.md\nprompt: Hi.", "line 2: .*not both"),
        ("prompt_path: p.yaml", "is a profile"),
        ("prompt_path: [a.md]", "give the path"),
        ("prompt_path: .", "Is a directory"),
        ("traits: [{name: t, avoids: '(a{99999}){99999}'}]", "line 2: .*repeats written out"),
        ("prompt: Hi.\nstance: loud", "line 3: stance"),
    ],
)
def test_a_faulty_profile_is_refused_with_its_line(load, lines, message):
    with pytest.raises(InputError, match=message):
        load("p.yaml", f"name: p\n{lines}\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "is empty"),
        ("Café".encode("latin-1"), "not UTF-8"),
        ("Hello".encode("utf-16-le"), "not UTF-8"),
        ("word " * 400_001, "limit of 2,000,000 characters"),
    ],
    ids=["empty", "latin-1", "utf-16", "long"],
)
def test_a_faulty_prompt_is_refused(load, content, message):
    with pytest.raises(InputError, match=f"marlo.md.*{message}"):
        load("marlo.md", content)
