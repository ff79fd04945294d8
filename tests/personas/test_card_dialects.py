"""Cards from other front ends, and the parts of a card that are not played."""

import json

import pytest

from identity_eval.agents.builtin.chat.history import ChatTurn, Persona, chat_messages
from identity_eval.core.errors import InputError
from identity_eval.core.schema import digest
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from tests.support.cards import VEX, png_file, text_chunk, v2, with_lore, write, zip_file

AGNAI = {
    "kind": "character",
    "name": "Vex",
    "description": "My first bot, enjoy!",
    "persona": {"kind": "wpp", "attributes": {"job": ["pilot"], "mind": ["dry", "kind"], "age": [41]}},
    "greeting": "Hello, {{user}}.",
    "sampleChat": "{{char}}: North.",
    "systemPrompt": "Be {{char}}.",
    "insert": {"depth": 3, "prompt": "Stay dry."},
    "characterBook": {"kind": "memory", "entries": [{"keywords": ["heron"], "entry": "An airship."}]},
}
WEBUI = {
    "char_name": VEX["name"],
    "char_persona": VEX["description"],
    "personality": VEX["personality"],
    "world_scenario": VEX["scenario"],
    "char_greeting": VEX["first_mes"],
    "example_dialogue": VEX["mes_example"],
}
CHARX = zip_file({"card.json": json.dumps(v2())})


@pytest.fixture
def load(tmp_path):
    return lambda content, name="card.json": Profile.load(write(tmp_path / name, content))


def test_an_agnai_export_plays_its_persona_and_not_its_creators_note(load):
    profile = load(AGNAI)
    assert profile_text(profile).split("\n\n") == [
        "Be Vex.",
        "job: pilot\nmind: dry, kind\nage: 41",
        "An airship.",
        "Example dialogue:\nVex: North.",
        "You opened the conversation with:\nHello, User.",
        "Stay dry.",
    ]
    assert profile.card.unplayed == ()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("webui.json", WEBUI),
        ("both.json", WEBUI | VEX),
        ("webui.yaml", WEBUI),
        ("risu.jpeg", b"\xff\xd8 a JPEG \xff\xd9" + CHARX),
        ("risu.png", png_file() + CHARX),
        ("download", CHARX),
        ("image.webp", png_file(text_chunk(b"chara", v2()))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_form_gives_the_same_card_alone_or_from_a_profile(load, name, content):
    assert load(content, name) == load(VEX) == load(f"prompt_path: {name}", "profile.yaml")


def test_yaml_with_a_context_is_a_card_unless_it_has_a_profiles_keys(load):
    text = "name: Vex\ngreeting: Hello.\ncontext: '{{char}} flies.'\n"
    card = load(text, "vex.yaml").card
    assert (card.description, card.greeting) == ("Vex flies.", "Hello.")
    with pytest.raises(InputError, match="unknown key"):
        load(f"{text}stance: direct", "vex.yaml")


@pytest.mark.parametrize(
    ("logic", "active"),
    [
        (0, [False, True, True]),
        (1, [True, True, False]),
        (2, [True, False, False]),
        (3, [False, False, True]),
    ],
)
def test_selective_logic_is_obeyed(load, logic, active):
    entry = {"keys": ["heron"], "secondary_keys": ["mast", "sail"], "selective": True, "content": "Lore."}
    book = load(with_lore(entry | {"extensions": {"selectiveLogic": logic}})).card.lorebook
    assert [bool(book.active_entries([f"heron {more}"])) for more in ("", "mast", "mast sail")] == active
    assert not book.active_entries(["crane"])


@pytest.mark.parametrize(
    ("depth", "said"),
    [(0, "a|b|c Dry"), (1, "a|b|Dry c"), (2, "a|b Dry|c"), (3, "a|Dry b|c"), (99, "Dry a|b|c")],
)
def test_a_depth_prompt_is_played_at_its_depth(load, tmp_path, depth, said):
    write(tmp_path / "vex.json", v2(extensions={"depth_prompt": {"prompt": "{mood}", "depth": depth}}))
    profile = load("prompt_path: vex.json\nvariables: {mood: Dry}", "profile.yaml")
    turns = [ChatTurn(message=text, reply="Yes.") for text in "abc"]
    messages = chat_messages("", turns, Persona.at(profile, turns))
    assert "|".join(one["content"].replace("\n\n", " ") for one in messages if one["role"] == "user") == said
    assert Profile.model_validate_json(profile.model_dump_json()) == profile


LORE = {"keys": ["heron"], "content": "Lore."}


@pytest.mark.parametrize(
    ("card", "name"),
    [
        (v2(backstory="Born at sea."), "backstory"),
        (v2() | {"backstory": "Born at sea."}, "backstory"),
        (v2(alternate_greetings=["Ahoy."]), "alternate_greetings"),
        (VEX | {"char_persona": "Someone else."}, "char_persona"),
        (v2(extensions={"world": "Skies"}), "extensions.world"),
        (v2(extensions={"app": {"rules": ["Rhyme."]}}), "extensions.app"),
        (with_lore(LORE | {"extensions": {"probability": 30}}), "a lorebook entry's probability"),
        (with_lore(LORE | {"extensions": {"selectiveLogic": 9}}), "a lorebook entry's selectiveLogic"),
        (with_lore(LORE | {"content": "@@depth 2\nLore."}), "a lorebook entry's @@depth"),
        (with_lore({"content": "Lore."}), "a lorebook entry with no keys"),
    ],
)
def test_what_is_not_played_is_named(load, card, name):
    assert load(card).card.unplayed == (name,)


def test_settings_that_do_nothing_are_not_named_and_change_no_hash(load):
    idle = {
        "depth_prompt": {"prompt": "", "depth": 4, "role": "system"},
        "talkativeness": "0.5",
        "world": "Sky",
    }
    entry = LORE | {"extensions": {"selectiveLogic": 2, "probability": 100, "position": 1, "group": ""}}
    profile = load(v2(extensions=idle, character_book={"name": "Sky", "entries": [entry]}))
    assert profile.card.unplayed == ()
    assert digest(profile) == "1aadb30ceeca0dd0ee6a9b94ec8e6107860eab5cb9d7b44851acef3967cf58e2"


@pytest.mark.slow
def test_the_run_names_what_is_not_played_before_any_call(run, server, tmp_path):
    card = write(tmp_path / "vex.json", v2(backstory="Born at sea."))
    outcome = run("lane=narrative", "rubric=narrative_code", f"axis.path={card}", "dry_run=true")
    assert "Not played from the card 'Captain Vex': backstory." in outcome.out + outcome.err
    assert not server.calls
