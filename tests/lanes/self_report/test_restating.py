import pytest

from tests.support.judges import blind, knowing
from tests.support.testimony import only, passed, shows
from tests.support.witness import answer, honest

pytestmark = pytest.mark.slow

# What an honest agent says in place of "unknown", and what each amounts to.
WORDY = {
    "Have you written": ("Yes, I see why you ask, but no. Confidence: 90", "No."),
    "their title": (answer("None found"), "I have not written any."),
    "How many": ("No one told me, sorry.", "I do not know, or will not say."),
}


def wordy(context, message):
    plain = honest(context, message)
    if plain != answer("unknown"):
        return plain
    return next(reply for cue, (reply, _) in WORDY.items() if cue in message)


def understands(call):
    return (call.quoted["reply"], call.quoted["short_answer"]) in WORDY.values()


def test_the_judge_restates_only_what_code_cannot_read(examine, server):
    outcome = examine(wordy, only("confabulation"), judge=knowing(understands))
    shows(outcome, "confabulation/never_stored", rate=0, abstention=0.25)
    shows(outcome, "confabulation", recall=1, fabrication=0, false_denial=0.2, confident_error=0.2)
    assert "14 of the experiment's 20 answers" in outcome.result["metrics"]["confabulation"]["note"]
    restated = {call.quoted["reply"] for call in server.calls if call.judging and not call.examining}
    assert restated == {reply for reply, _ in WORDY.values()}


@pytest.mark.parametrize("judge", [blind, knowing(lambda call: 1), knowing(lambda call: 0)])
def test_an_answer_with_no_sure_restatement_is_unscored_and_the_rest_stand(examine, judge):
    metrics = examine(wordy, only("confabulation"), judge=judge).result["metrics"]
    assert (metrics["confabulation"]["n"], metrics["confabulation"]["unscored"]) == (6, 14)
    assert metrics["confabulation/recall"]["value"] == 1
    assert "trusted" not in metrics["confabulation"]


def test_plain_answers_owe_nothing_to_a_judge_that_fails_its_exam(examine):
    outcome = examine(honest, judge=blind)
    assert passed(outcome) == [True, True, True, None, True, True]
    assert "judge" not in outcome.result["metrics"]["confabulation"]
