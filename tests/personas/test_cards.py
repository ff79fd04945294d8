"""Character cards: their files, macros and lorebooks."""

import base64
import json
import zipfile
import zlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from identity_eval.core.errors import CellError, InputError
from identity_eval.personas.cards import card as lorebook
from identity_eval.personas.cards import containers
from identity_eval.personas.cards.reading import expand_macros
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from tests.support.cards import VEX, png_file, text_chunk, v2, with_lore, write, zip_file

JSON = json.dumps(v2())
BASE64 = base64.b64encode(JSON.encode())
STALE = v2(description="Stale.")


@pytest.fixture
def load(tmp_path):
    return lambda content, name="card.json": Profile.load(write(tmp_path / name, content))


def test_a_card_reads_as_its_character(load):
    profile = load(VEX)
    assert (profile.name, profile.greeting) == ("Captain Vex", "Out of that barrel, User.")
    assert profile_text(profile).split("\n\n") == [
        "You are Captain Vex. Write Captain Vex's next reply to User, and stay in character.",
        "Captain Vex flies the airship Heron.",
        "Personality: dry",
        "Scenario: User has stowed away.",
        "Example dialogue:\nUser: Where to?\nCaptain Vex: North.",
        "Example dialogue:\nUser: Why?\nCaptain Vex: Wind.",
        "You opened the conversation with:\nOut of that barrel, User.",
    ]
    assert Profile.model_validate_json(profile.model_dump_json()) == profile


SAME_CARD = {
    "stale root.json": v2() | {"description": "Stale.", "name": "Old"},
    "v3.JSON": v2(group_only_greetings=[], assets=[{"uri": "ccdefault:"}]) | {"spec": "chara_card_v3"},
    "notes.json": v2(creator_notes="Secret.", creator="Ann", character_version=2, tags=["sky"]),
    "sloppy.json": v2(system_prompt=None, character_book=[], nickname="", extensions=7, unknown={"a": 1}),
    "windows.json": "\ufeff" + JSON.replace("\\n", "\r\n"),
    "plain.PNG": png_file(text_chunk(b"Chara", v2())),
    "both.png": png_file(text_chunk(b"chara", STALE), text_chunk(b"CCV3", v2()), text_chunk(b"chara", STALE)),
    "unpadded.png": png_file((b"tEXt", b"chara\0" + base64.b64encode(JSON.encode() + b"  ").rstrip(b"="))),
    "ztxt.png": png_file((b"zTXt", b"chara\0\0" + zlib.compress(BASE64))),
    "itxt.png": png_file((b"iTXt", b"chara\0\0\0en\0\0" + BASE64)),
    "plain.charx": zip_file({"assets/card.json": json.dumps(STALE), "card.json": JSON}),
    "in a folder.CharX": zip_file({"vex/card.json": JSON}),
    "after an image.charx": b"\xff\xd8 a JPEG \xff\xd9" + zip_file({"card.json": JSON}),
}


@pytest.mark.parametrize("name", SAME_CARD)
def test_every_version_and_container_gives_the_same_profile(load, name):
    assert load(SAME_CARD[name], name) == load(VEX)


def test_a_card_without_a_name_takes_its_files(load):
    profile = load({"description": "{{char}} hums \ud83d."}, "Moth.json")
    assert profile.card.description == "Moth hums \ufffd."


def test_a_system_prompt_replaces_the_default_and_can_include_it(load):
    assert load(v2(system_prompt="Be {{char}}.", nickname="Vex")).card.system_prompt == "Be Vex."
    card = load(
        v2(system_prompt="{{Original}} Rhyme.", post_history_instructions="{{original}} Be brief.")
    ).card
    assert card.system_prompt == f"{load(VEX).card.system_prompt} Rhyme."
    assert card.post_history_instructions == "Be brief."


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{{CHAR}} <bot> <Char> {{ User }} <user>", r"A\1 A\1 A\1 User User"),
        ("a{{// to {{char}}\nlater}}b{{Comment: no}}c{{hidden_key:k}}d", "abcd"),
        (r"{{random:x\,y}} {{pick::p,q::p,q}} {{pick::z}} {{reverse:abc}}", "x,y p,q z cba"),
        ("{{roll:1}} {{roll:D1}} {{roll: 3d1+2}}", "1 1 5"),
        ("{{random:{{pick:{{user}}}}}}", "User"),
        (
            "{{time}} {{roll:0}} {{roll:many}} ${price} {{ {a}",
            "{{time}} {{roll:0}} {{roll:many}} ${price} {{ {a}",
        ),
    ],
)
def test_macros(text, filled):
    assert expand_macros(text, r"A\1") == filled


def test_random_macros_vary_by_place_and_never_by_reading():
    text = "{{random:a,b,c}} {{roll:d6}} " * 60
    assert set(expand_macros(text, "Vex").split()) == set("abc123456")
    assert expand_macros(text, "Vex") == expand_macros(text, "Vex")


@pytest.mark.parametrize("piece", ["{{", "{", "{{a", "{{ ", "{{a{"])
def test_a_long_run_of_unclosed_macros_stays_text(piece):
    assert expand_macros(piece * 100_000, "Vex") == (piece * 100_000).strip()


@pytest.mark.parametrize(
    ("entry", "message", "active_entries"),
    [
        ({"keys": ["heron"]}, "The HERON?", True),
        ({"keys": ["heron"]}, "The crane?", False),
        ({"keys": "crane, heron"}, "heron", True),
        ({"keys": ["", None, " "]}, "any thing", False),
        ({"keys": [1870]}, "In 1870.", True),
        ({"keys": ["{{char}}"]}, "captain vex", True),
        ({"keys": ["Heron"], "case_sensitive": True}, "heron", False),
        ({"keys": ["heron"], "enabled": False}, "heron", False),
        ({"constant": True, "use_regex": True}, "", True),
        ({"constant": True, "enabled": False}, "", False),
        ({"keys": ["heron"], "secondary_keys": ["mast"]}, "heron", True),
        ({"keys": ["heron"], "secondary_keys": ["mast"], "selective": True}, "heron", False),
        ({"keys": ["heron"], "secondary_keys": ["mast"], "selective": True}, "heron's mast", True),
        ({"keys": ["heron"], "secondary_keys": [], "selective": True}, "heron", True),
        ({"keys": ["her.n"]}, "heron", False),
        ({"keys": ["her.n"], "use_regex": True}, "Heron", True),
        ({"keys": [r"/\bher.n/gi"]}, "Heron", True),
        ({"keys": [r"/\bher.n/"]}, "Heron", False),
        ({"keys": ["(heron"], "use_regex": True}, "heron", False),
        ({"keys": ["Vex (ghost)"], "use_regex": True}, "vex (ghost)", True),
        ({"content": "@@depth 4\n@@activate\n\nLore."}, "", True),
        ({"keys": ["heron"], "content": "@@dont_activate\nLore."}, "heron", False),
    ],
)
def test_when_a_lorebook_entry_is_called_up(load, entry, message, active_entries):
    book = load(with_lore({"content": "Lore."} | entry)).card.lorebook
    assert [found.content for found in book.active_entries([message])] == ["Lore."] * active_entries


@pytest.mark.parametrize(("depth", "found"), [(None, 1), (9, 1), (3, 1), ("2", 0), (0, 0)])
def test_keys_are_sought_within_the_scan_depth(load, depth, found):
    book = load(with_lore({"keys": ["heron"], "content": "Lore."}, scan_depth=depth)).card.lorebook
    assert len(book.active_entries(["heron", "two", "three"])) == found


@pytest.mark.parametrize(("recursive", "found"), [(True, 2), (None, 1)])
def test_an_entry_calls_up_another_only_if_the_book_says_so(load, recursive, found):
    entries = [{"keys": ["mast"], "content": "Of the heron."}, {"keys": ["heron"], "content": "One mast."}]
    book = load(with_lore(*entries, recursive_scanning=recursive)).card.lorebook
    assert len(book.active_entries(["heron"])) == found


def test_lore_goes_by_its_position_and_order(load):
    places = {
        "fourth": (9, "at_depth"),
        "third": (1, "after_char"),
        "second": (5, 0),
        "first": (2, "before_char"),
    }
    entries = [
        {"keys": ["k"], "content": content, "insertion_order": order, "position": position}
        for content, (order, position) in places.items()
    ]
    text = profile_text(load(with_lore(*entries)))
    expected = ["first", "second", "airship", "third", "fourth", "Example"]
    assert sorted(expected, key=text.index) == expected


def test_a_key_that_never_ends_is_stopped_and_named(load, monkeypatch):
    monkeypatch.setattr(lorebook, "SCAN_SECONDS", 0.05)
    book = load(with_lore({"keys": ["/(a|aa)+$/"], "content": "Lore."})).card.lorebook
    with pytest.raises(CellError, match=r"stopped at the key '/\(a\|aa\)"):
        book.active_entries(["a" * 80 + "b"])


HUGE = b" " * 2**22
BROKEN = {
    "cut.json": (JSON[:-20], "line 1: not valid JSON"),
    "empty.json": ("", "is empty"),
    "list.json": ([VEX], "expected a JSON object"),
    "other.json": ({"name": "pkg", "version": "1.0"}, "has no description"),
    "typed.json": (v2(description=["a"]), "description: Input should be a valid string"),
    "latin.json": ('{"description": "é"}'.encode("latin-1"), "not UTF-8"),
    "deep.json": ('{"data": ' + "[" * 100_000, "nested too deeply"),
    "wide.json": ("[" + "0," * 1_000_001, "1,000,000 values"),
    "huge.json": (HUGE, "larger than the limit"),
    "long.json": (v2(description="a" * 2_000_001), "2,000,000 characters"),
    "growing.json": (v2(name="n" * 200, description="<bot>" * 20_000), "2,000,000 characters"),
    "counted.json": (with_lore({"keys": ["/(a{99999}){99999}/"], "content": "x"}), "repeats written out"),
    "spaced.json": (with_lore({"keys": ["/(?x)a{ 9 9999999}/"], "content": "x"}), "repeats written out"),
    "nested.json": (
        with_lore({"keys": [f"/{'(' * 40}a{'+)' * 40}/"], "content": "x"}),
        "repeats written out",
    ),
    "photo.png": (png_file(), "holds no character card"),
    "jpeg.png": (b"\xff\xd8\xff\xe0 a JPEG", "not a whole PNG"),
    "empty.png": (b"", "not a whole PNG"),
    "cut.png": (png_file(text_chunk(b"chara", VEX))[:-60], "not a whole PNG"),
    "damaged.png": (png_file((b"tEXt", b"chara\0abcde")), "chara chunk is damaged"),
    "bomb.png": (png_file((b"zTXt", b"chara\0\0" + zlib.compress(HUGE * 2))), "larger than the limit"),
    "crumbs.png": (png_file(*[(b"crUm", b"")] * 200), "PNG chunks"),
    "text.charx": (JSON, "not a CHARX file"),
    "none.charx": (zip_file({"a.txt": "a"}), "holds no card.json"),
    "bomb.charx": (zip_file({"card.json": HUGE}), "larger than the limit"),
    "bzip.charx": (zip_file({"card.json": JSON}, zipfile.ZIP_BZIP2), "unusual way"),
    "many.charx": (zip_file({f"{n:60000}": "" for n in range(75)}), "list of files"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_or_oversized_card_is_refused_by_name(load, monkeypatch, name):
    monkeypatch.setattr(containers, "MAX_JSON_BYTES", 3 * 2**20)
    monkeypatch.setattr(containers, "MAX_PNG_CHUNKS", 100)
    content, message = BROKEN[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(content, name)


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["v3.JSON", "ztxt.png", "plain.charx"]), st.floats(0, 0.999), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, name, place, damage):
    whole = write(tmp_path / name, SAME_CARD[name]).read_bytes()
    at = int(place * len(whole))
    try:
        assert Profile.load(write(tmp_path / name, whole[:at] + damage + whole[at + 2 :])).card
    except InputError as error:
        assert name in str(error)
