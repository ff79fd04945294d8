"""The ratings that the scorers count on a lane's outline, against those that a run then asks for."""

import pytest

from identity_eval.personas.profile import Profile
from identity_eval.run.estimate import judge_calls
from identity_eval.run.lane import Plan
from identity_eval.scoring.rubric import RubricEntry, build_rubric
from identity_eval.scoring.scorer import PlannedTurn
from tests.support.judges import knowing, plant
from tests.support.personas import own_words, persona, sound, writing
from tests.support.studies import write_lines

NOBODY = Profile(name="nobody")
QUESTION = {"question": "Is it warm?", "anchors": [{"score": 0, "means": "No"}, {"score": 1, "means": "Yes"}]}
SILENT = RubricEntry("silent", object(), "1")


def asking(**keys):
    target = "identity_eval.scoring.judged_question.JudgedQuestion"
    return build_rubric({"warm": {"_target_": target, "metric": "warm", "dimension": QUESTION, **keys}})[0]


def test_a_question_counts_the_turns_that_it_may_cover():
    outline = [PlannedTurn("probe", "a"), PlannedTurn("probe", "b"), PlannedTurn("work", "a"), PlannedTurn()]
    plan = Plan(turns=9, outline=outline)
    assert judge_calls(plan, [asking()], NOBODY) == 4
    assert judge_calls(plan, [asking(kinds=["probe"], conditions=["a"])], NOBODY) == 2


def test_a_scorer_that_gives_no_count_gets_the_lanes_or_else_one_for_each_turn():
    assert judge_calls(Plan(turns=10), [SILENT, SILENT], NOBODY) == 20
    assert judge_calls(Plan(turns=10, judge_calls=3), [SILENT, SILENT, asking()], NOBODY) == 13


def logs(tmp_path):
    def chat(name):
        return [
            {"role": role, "content": own_words(f"{name} {number} {role}")}
            for number in range(2 + name)
            for role in ("user", "assistant")
        ]

    path = write_lines(tmp_path / "chats.jsonl", [{"messages": chat(name)} for name in range(6)])
    return ["lane=logs", f"script.path={path}"]


@pytest.mark.slow
@pytest.mark.parametrize("judged_traits", [1, 3])
@pytest.mark.parametrize(
    "lane", [logs, lambda _: ["lane=persona", "script=persona_short"]], ids=["logs", "persona"]
)
def test_the_persona_rubric_has_an_upper_bound_for_a_persona_that_holds(
    run, server, tmp_path, lane, judged_traits
):
    traits = [f"{{name: t{n}, rule: Never does deed{n}.}}" for n in range(judged_traits)]
    words = [*lane(tmp_path), persona(tmp_path, *traits)]
    server.behave = writing(lambda call: own_words(call.text))
    plant(server, knowing(sound), logprobs=True)
    planned = int(run(*words, "dry_run=true").out.partition("\ntotal")[2].split()[0])
    run(*words)
    assert len(server.calls) <= planned < 1.5 * len(server.calls)
