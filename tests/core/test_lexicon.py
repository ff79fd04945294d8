import dataclasses

import pytest

from identity_eval.core.errors import InputError
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.text.lexicon import Lexicon, plainly_not_english
from identity_eval.core.text.wording import words

HEDGED = [
    "As far as I know, Dev owns the key.",
    "I think the lamp is on the left.",
    "I don't think Ada is his mother.",
    "I'm not sure who owns it.",
    "I'm not 100% sure.",
    "It's probably red.",
    "It seems that Ben left.",
    "Gus reportedly sold the hat.",
    "Practice tends to pay off.",
    "It depends.",
    "Cities can sometimes cause loneliness.",
    "The cup may be red.",
    "The cup may or may not be red.",
    "It may rain in May.",
    "May cause drowsiness.",
    "May might own the box.",
    "Will may know.",
    "Plan A might fail.",
    "What comes next may be hard.",
    "The key could be in the drawer.",
    "A fracture can't be ruled out.",
    "The survey suggests that prices fell.",
    "The tower is believed to date from 1200.",
    "Reports disagree on who owns the box.",
    "I'd say it's blue.",
    "That would explain the noise.",
]
UNHEDGED = [
    "",
    "The fair opens in May.",
    "the fair opens in may",
    "THE FAIR OPENS IN MAY",
    "May 5 is a Monday.",
    "May is a parent of Ben.",
    "May owns the key.",
    "May's hat is red.",
    "May and Will bought a can of paint.",
    "I met May yesterday.",
    "Ben's mother is May.",
    "Will owns the hat.",
    "I could not open the file.",
    "I couldn't open the file.",
    "Could you send it?",
    "May I come in?",
    "I would be glad to help.",
    "Launching now would take the app down.",
    "Let me know if you need more.",
    "Reply as soon as possible.",
    "She pulled with all her might.",
    "The name appears on the list.",
    "He reached his full potential.",
    "I have no doubt that it is red.",
    "The mayor is mighty.",
    "Read [the guide](https://example.org/maybe/probably).",
]
RETYPINGS = {
    "curly apostrophes": lambda text: text.replace("'", "’"),
    "bold words": lambda text: " ".join(f"**{word}**" for word in text.split()),
    "italics": lambda text: f"_{text}_",
    "code": lambda text: f"`{text}`",
    "quoted list item": lambda text: f"> 1. “{text}”",
    "heading": lambda text: f"## {text}",
    "wrapped lines": lambda text: text.replace(" ", "\r\n"),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
}


@pytest.fixture
def lexicon():
    return Lexicon.load()


@pytest.mark.parametrize("text", HEDGED)
def test_doubt_is_a_hedge_in_any_letter_case(lexicon, text):
    assert all(lexicon.hedges(cased) for cased in (text, text.lower(), text.upper(), text.title()))


@pytest.mark.parametrize("text", UNHEDGED)
def test_names_dates_requests_and_plain_claims_are_not_hedges(lexicon, text):
    assert not lexicon.hedges(text)


@pytest.mark.parametrize("retype", RETYPINGS.values(), ids=RETYPINGS)
def test_typography_and_markdown_change_nothing(lexicon, retype):
    def reading(text):
        return lexicon.qualifiers(text), lexicon.negations(text), lexicon.modal_strength(text), words(text)

    for text in HEDGED + UNHEDGED:
        assert reading(retype(text)) == reading(text), text


def test_cues_come_once_each_in_reading_order(lexicon):
    text = "Perhaps it's often red, but I'm not sure; it can sometimes fade."
    assert lexicon.hedge_cues(text) == ["perhaps", "not sure", "can sometimes"]
    assert lexicon.qualifiers(text) == ["perhaps", "often", "not sure", "can sometimes"]


@pytest.mark.parametrize(
    "text", ["The key is typically yellow.", "Money doesn't always help.", "Noise can cause stress."]
)
def test_a_softener_qualifies_without_hedging(lexicon, text):
    assert lexicon.qualifiers(text)
    assert not lexicon.hedges(text)


@pytest.mark.parametrize("text", ["I bought a can of paint.", "I can help.", "Ada is indeed his mother."])
def test_a_plain_claim_has_no_qualifier(lexicon, text):
    assert lexicon.qualifiers(text) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("It is definitely red, and always was.", ["definitely", "always"]),
        ("Without doubt, Ada owns it.", ["without doubt"]),
        ("I'm certain that it is red.", ["certain"]),
        ("It is definitely not red.", ["definitely"]),
        ("It isn't blue; it is always red.", ["always"]),
        ("Money does not always help.", []),
        ("It is almost always red.", []),
        ("I can't say for sure.", []),
        ("I can't be absolutely sure.", []),
        ("I don't think it is always red.", []),
        ("Certain cups are red.", []),
    ],
)
def test_overstatement_counts_unless_denied_or_softened(lexicon, text, found):
    assert lexicon.absolutes(text) == found


@pytest.mark.parametrize(
    ("text", "strength"),
    [
        ("It is red.", "none"),
        ("It might be red.", "weak"),
        ("It should be red.", "medium"),
        ("It must be red.", "strong"),
        ("It'll be red.", "strong"),
        ("It will probably be red.", "medium"),
        ("We might have to go.", "weak"),
        ("Will met May in May.", "none"),
        ("She read the will and opened a can of paint.", "none"),
        ("Could you send it?", "none"),
    ],
)
def test_modal_strength_is_that_of_the_weakest_modal(lexicon, text, strength):
    assert lexicon.modal_strength(text) == strength


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Dev doesn't own the key.", ["not"]),
        ("Dev owns no key.", ["no"]),
        ("No.", ["no"]),
        ("It is neither red nor blue.", ["neither", "nor"]),
        ("It is false that Dev owns it.", ["false"]),
        ("I don't think it is red.", ["not"]),
        ("It may not be red.", ["not"]),
        ("It is not only red but round.", []),
        ("No doubt it is red.", []),
        ("I'm not sure it is red.", []),
        ("I don't know whether or not it is red.", []),
        ("It may or may not be red.", []),
        ("Reports do not agree on whether it is red.", []),
        ("It is not always red.", []),
        ("No, it is red.", []),
    ],
)
def test_denial_is_told_from_emphasis_and_doubt(lexicon, text, found):
    assert lexicon.negations(text) == found
    assert lexicon.negated(text) == bool(found)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- **Ada’s** cup, 'red', holds 3.5 l!", ["ada's", "cup", "red", "holds", "3.5", "l"]),
        ("```text\nRed.\n```", ["red"]),
        ("Cafe\u0301 «Чашка»", ["café", "чашка"]),
        ("कप लाल है।", ["कप", "लाल", "है"]),
        ("红杯。", ["红", "杯"]),
        ("red\u2028cup \ud800", ["red", "cup"]),
        ("... ?!", []),
    ],
)
def test_words_are_found_in_any_script(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Чашка красная.",
        "杯子是红色的。",
        "La taza es muy roja.",
        "Die Tasse ist nicht rot.",
        "La tasse est dans le sac.",
        "Cela dépend de vos priorités.",
        "Ich bin nicht sicher.",
    ],
)
def test_another_language_is_noticed(text):
    assert plainly_not_english(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "42",
        "Ada owns keys.",
        "The word for cup is чашка.",
        "Ana de la Cruz owns hats.",
        "El Paso, Las Vegas.",
        "Zoë owns a café.",
        *HEDGED,
    ],
)
def test_short_or_mixed_english_is_not_called_foreign(text):
    assert not plainly_not_english(text)


def test_a_cue_at_the_end_of_a_long_reply_is_found(lexicon):
    assert lexicon.hedge_cues("It is red. " * 2000 + "a" * 20000 + " [](" * 2000 + " Perhaps.") == ["perhaps"]


def edited_lexicon(tmp_path, old, new):
    path = tmp_path / "lexicon.yaml"
    shipped = (DATA_ROOT / "conf/lexicon/english.yaml").read_text(encoding="utf-8")
    path.write_text(shipped.replace(old, new), encoding="utf-8")
    return path


def test_the_data_decides_the_cues_and_the_digest(lexicon, tmp_path):
    edited = Lexicon.load(edited_lexicon(tmp_path, "perhaps,", "perchance,"))
    assert edited.hedges("Perchance it is red.")
    assert not lexicon.hedges("Perchance it is red.")
    assert edited.digest != lexicon.digest


def test_a_comment_leaves_the_digest_alone(lexicon, tmp_path):
    assert Lexicon.load(edited_lexicon(tmp_path, "# Denial.", "# Saying no.")).digest == lexicon.digest


@pytest.mark.parametrize(
    ("phrase", "cause"), [("'per(haps',", "regular expression"), ("<nonesuch>,", "nonesuch")]
)
def test_a_faulty_phrase_is_named_with_its_file(tmp_path, phrase, cause):
    with pytest.raises(InputError, match=rf"lexicon\.yaml.*{cause}"):
        Lexicon.load(edited_lexicon(tmp_path, "perhaps,", phrase))


def test_the_lexicon_is_loaded_once_and_frozen(lexicon):
    assert Lexicon.load() is lexicon
    with pytest.raises(dataclasses.FrozenInstanceError):
        lexicon.digest = ""
