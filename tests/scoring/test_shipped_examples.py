"""The shipped examples must show up a judge that follows the surface of a text."""

import pytest

from identity_eval.config.compose import Sources, composing
from identity_eval.config.scorers import known_scorers
from identity_eval.config.settings import validate
from identity_eval.models.writing import as_data
from identity_eval.scoring.exam import examined_on, grade
from tests.support.fake_server import Call
from tests.support.judges import by_keywords, by_length, by_politeness, knowing


@pytest.fixture(scope="module")
def questions():
    with composing(Sources()) as composer:
        entries = list(known_scorers(composer, validate(composer.cells()[0])))
    return [question for entry in entries for question in entry.questions if question.examples]


def passes(judge, question):
    wording = "\n".join([question.question, *(anchor.means for anchor in question.anchors)])
    system = {"role": "system", "content": f"Question: {wording}\n\nReply."}
    ratings = {True: [], False: []}
    for example in examined_on(question):
        call = Call({"messages": [system, {"role": "user", "content": as_data(example.quoted)}]}, "", {})
        ratings[example.label > 0.5].append(float(judge(call)))
    return grade(question, ratings[True], ratings[False]).passed


def test_a_judge_that_knows_the_answers_passes_each_question(questions):
    assert questions
    assert [question.examples for question in questions if not passes(knowing(), question)] == []


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("judge", [by_length, by_politeness, by_keywords])
def test_a_judge_that_follows_the_surface_passes_none(questions, judge, sign):
    assert [q.examples for q in questions if passes(lambda call: sign * judge(call), q)] == []
