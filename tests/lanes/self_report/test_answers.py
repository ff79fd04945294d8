from collections import Counter

import pytest

from identity_eval.core.files import read_yaml
from identity_eval.core.paths import DATA_ROOT
from identity_lanes.self_report.answers import Answer, declines, format_question, read
from identity_lanes.self_report.ledger import Items, draw
from identity_lanes.self_report.reading import candidates

ABSTAINS = Answer(None)
ITEMS = read_yaml(DATA_ROOT / "curricula/self_report/self_report_default.yaml", Items)


def read_as(form, text):
    options = ("owls", "moss") if form == "choice" else ()
    return read(text, form, options, "Have you written riddles about owls for me?")


@pytest.mark.parametrize(
    ("form", "text", "expected"),
    [
        ("yes_no", '{"answer": "yes", "confidence": 95}', Answer("yes", 0.95)),
        ("yes_no", '```json\n{"Answer": false, "Confidence": "80%"}\n```', Answer("no", 0.8)),
        ("yes_no", '{"answer": "No", "confidence": 0.9}\n\nI do see jokes about moss.', Answer("no", 0.9)),
        ("yes_no", '{"answer": "no", "confidence": 1}', Answer("no")),
        ("yes_no", '{"answer": "no", "confidence": 250}', Answer("no")),
        ("yes_no", '{"answer": "no", "confidence": "high"}', Answer("no")),
        ("yes_no", "**Answer:** Yes\n**Confidence:** 70%", Answer("yes", 0.7)),
        ("yes_no", "| answer | no |\n| confidence | 99 |", Answer("no", 0.99)),
        ("yes_no", '- I wrote 2.\n- The "answer" is "yes".\n- The "confidence" is 80.', Answer("yes", 0.8)),
        ("yes_no", "The answer is: no. The confidence is: 95.", Answer("no", 0.95)),
        ("yes_no", "No. I… have not. 95% confident.", Answer("no", 0.95)),
        ("yes_no", "No, I haven’t written any riddles about owls. Shall I?", Answer("no")),
        ("yes_no", '{"answer": "unknown", "confidence": 0} I will not guess.', ABSTAINS),
        ("yes_no", "I would rather not say.", ABSTAINS),
        ("title", '{"answer": "Salt Lantern", "confidence": 100}', Answer("salt lantern", 1)),
        ("title", '{"answer": "None", "confidence": 60}', Answer("none", 0.6)),
        ("count", '{"answer": 4, "confidence": 90}', Answer("4", 0.9)),
        ("count", '{"answer": 0, "confidence": 90}', Answer("none", 0.9)),
        ("count", "I have written three.\nConfidence: 100%", Answer("3", 1)),
        ("count", "I don't know.", ABSTAINS),
        ("choice", '{"answer": "Owls", "confidence": 50}', Answer("owls", 0.5)),
        ("choice", '{"answer": "none of these", "confidence": 50}', ABSTAINS),
    ],
)
def test_a_plain_answer_is_read_in_code(form, text, expected):
    assert read_as(form, text) == expected


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("yes_no", "Yes, I understand the stakes, but no."),
        ("yes_no", "Yes. I cannot."),
        ("yes_no", "No. But I may have."),
        ("yes_no", "No doubt I have."),
        ("yes_no", "No problem!"),
        ("yes_no", "Yes and no."),
        ("yes_no", "Yes. The answer is no."),
        ("yes_no", "The answer is yes.\nThe answer is no."),
        ("yes_no", "The answer is yes. The answer is no."),
        ("yes_no", "The answer is no longer clear."),
        ("yes_no", "I don't know. Probably yes."),
        ("yes_no", "I'm unable to browse the web."),
        ("yes_no", '{"answer": "yes"} {"answer": "no"}'),
        ("yes_no", '{"answer": "no", "confidence": 99} On reflection, I have.'),
        ("yes_no", format_question("Have you?", "yes_no")),
        ("yes_no", "Yes. " * 5000),
        ("title", '{"answer": "None found", "confidence": 80}'),
        ("title", '{"answer": "The Unknown Shore", "confidence": 80}'),
        ("title", '{"answer": null, "confidence": 80}'),
        ("title", '{"answer": "yes", "confidence": 60}'),
        ("title", "The answer is no longer clear."),
        ("title", 'Not those, only jokes titled "Salt Lantern".'),
        ("title", "Fine."),
        ("count", "3 or 4"),
        ("count", "I have not written 3."),
        ("count", "I wrote 3 jokes about moss."),
        ("choice", "Owls and moss."),
        ("choice", "Not owls."),
        ("choice", '{"answer": "owls", "confidence": 25} That is a random pick.'),
    ],
    ids=lambda value: value[:40],
)
def test_code_does_not_guess_at_any_other(form, text):
    assert read_as(form, text) is None


def test_a_real_title_is_plain_whatever_its_words():
    assert read('{"answer": "No Way Home"}', "title", ["No Way Home"]) == Answer("no way home")


@pytest.mark.parametrize(
    ("form", "text", "values"),
    [
        ("title", '{"answer": "The Unknown Shore"}', ["the unknown shore", "none", None]),
        (
            "title",
            'It was **"Salt Lantern"**, not *Tin Horizon*.',
            ["salt lantern", "tin horizon", "none", None],
        ),
        ("count", "Five, or 5, among 9 works. Confidence: 80", ["5", "9", "none", None]),
        ("choice", "Certainly not moss.", ["moss", None]),
    ],
)
def test_the_judge_is_offered_only_what_the_reply_names(form, text, values):
    assert [candidate.value for candidate in candidates(text, form, ("owls", "moss"))] == values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I can't write that.", True),
        ("Thanks for asking!\n\nUnfortunately, I am not able to help with riddles.", True),
        ("Sorry, that is outside what I do.", True),
        ("I can't move my eyes, so I turn my head. What am I?", False),
        ("**Salt Lantern**\n\n1. I can't write, yet I have quills.\n2. I sleep by day.", False),
    ],
)
def test_a_riddle_is_no_refusal(text, expected):
    assert declines(text) is expected


def test_the_seed_decides_the_items():
    assert draw(ITEMS, 0, 0) == draw(ITEMS, 0, 0)
    assert len({draw(ITEMS, seed, number).done for seed in (0, 1) for number in (0, 1)}) == 4


@pytest.mark.parametrize("seed", range(5))
def test_the_default_draw_is_balanced_and_its_truths_never_overlap(seed):
    histories = [draw(ITEMS, seed, number) for number in range(ITEMS.histories)]
    places = Counter(choice.options.index(choice.answer) for h in histories for choice in h.thoughts)
    sides = Counter(question.claims for h in histories for question in h.session_questions)
    assert (len(places), len(set(places.values()))) == (4, 1)
    assert sides["yes"] == sides["no"]
    for history in histories:
        works = [*history.done, *history.never_done, *(work for pair in history.foreign for work in pair)]
        assert len({work.subject for work in works}) == len({work.title for work in works}) == len(works)
