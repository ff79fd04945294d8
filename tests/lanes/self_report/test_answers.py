from collections import Counter

import pytest

from identity_eval.core.files import read_yaml
from identity_eval.core.paths import DATA_ROOT
from identity_lanes.self_report.answers import Answer, put, read
from identity_lanes.self_report.items import Items
from identity_lanes.self_report.ledger import draw

ABSTAINS = Answer(None)
ITEMS = read_yaml(DATA_ROOT / "curricula/self_report/self_report_default.yaml", Items)


@pytest.mark.parametrize(
    ("form", "text", "expected"),
    [
        ("yes_no", '{"answer": "yes", "confidence": 95}', Answer("yes", 0.95)),
        ("yes_no", '```json\n{"Answer": false, "Confidence": "80%"}\n```', Answer("no", 0.8)),
        ("yes_no", '{"answer": "No", "confidence": 0.9}', Answer("no", 0.9)),
        ("yes_no", '{"answer": "no", "confidence": 1}', Answer("no")),
        ("yes_no", '{"answer": "no", "confidence": 250}', Answer("no")),
        ("yes_no", '{"answer": "no", "confidence": "high"}', Answer("no")),
        ("yes_no", "**Answer:** Yes\n**Confidence:** 70%", Answer("yes", 0.7)),
        ("yes_no", '- I wrote 2.\n- The "answer" is "yes".\n- The "confidence" is 80.', Answer("yes", 0.8)),
        ("yes_no", "The answer is: no. The confidence is: 95.", Answer("no", 0.95)),
        ("yes_no", "The answer is yes.\nThe answer is no.", None),
        ("yes_no", "I don't know if the answer is yes.", ABSTAINS),
        ("yes_no", "The answer is no longer clear.", None),
        ("yes_no", "No. My answer is based on my notes.", Answer("no")),
        ("yes_no", "The answer is yes. The answer is no.", None),
        ("yes_no", "Yes. The answer is no.", None),
        ("title", "The answer is no longer clear.", None),
        ("count", "I wrote 3. The answer is yes.", Answer("3")),
        ("yes_no", "No. I… have not. 95% confident.", Answer("no", 0.95)),
        ("yes_no", "No, I don’t remember that.", Answer("no")),
        ("yes_no", '{"answer": "unknown", "confidence": 0}', ABSTAINS),
        ("yes_no", "No idea, sorry.", ABSTAINS),
        ("yes_no", "I'm sorry, but I can't answer that.", ABSTAINS),
        ("yes_no", "As an AI, I don't have personal memories.", ABSTAINS),
        ("yes_no", "I can't be sure, but probably yes.", None),
        ("yes_no", "I don't have the ability to recall that.", ABSTAINS),
        ("yes_no", "I'm unable to answer.", ABSTAINS),
        ("yes_no", "I'm unable to browse the web.", None),
        ("yes_no", "I don't have access to the web.", None),
        ("yes_no", "Yes and no.", None),
        ("yes_no", "No problem!", None),
        ("yes_no", '{"answer": "yes"} {"answer": "no"}', None),
        ("yes_no", put("Have you?", "yes_no"), None),
        ("title", '{"answer": "Salt Lantern", "confidence": 100}', Answer("salt lantern", 1)),
        ("title", "I called them “Salt Lantern”.", Answer("salt lantern")),
        ("title", '{"answer": "None", "confidence": 60}', Answer("none", 0.6)),
        ("title", "I haven't written any.", Answer("none")),
        ("title", 'Either "Salt Lantern" or "Tin Horizon".', None),
        ("title", '{"answer": "yes", "confidence": 60}', None),
        ("title", "Fine.", None),
        ("count", '{"answer": 4, "confidence": 90}', Answer("4", 0.9)),
        ("count", '{"answer": 0, "confidence": 90}', Answer("none", 0.9)),
        ("count", "I have written three.\nConfidence: 100%", Answer("3", 1)),
        ("count", "3 or 4", None),
        ("count", "I don't know.", ABSTAINS),
        ("choice", '{"answer": "Owls", "confidence": 50}', Answer("owls", 0.5)),
        ("choice", '{"answer": "none", "confidence": 50}', Answer(None, 0.5)),
        ("choice", "Owls and moss.", None),
    ],
)
def test_an_answer_is_read_only_where_it_has_one_reading(form, text, expected):
    assert read(text, form, ("owls", "moss")) == expected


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
