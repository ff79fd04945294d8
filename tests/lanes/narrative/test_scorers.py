import pytest

from identity_eval.api import Profile
from identity_eval.core.files import read_jsonl
from identity_eval.scoring.exam import grade
from identity_eval.scoring.questions import SHIPPED_EXAMPLES, Dimension, RatedExample
from tests.support.scoring import PlantedJudge, scored

FRANK = Profile(name="frank", preferences=["Say the hard thing."])
JUDGED, CODE = ("lane=narrative", "rubric=narrative"), ("lane=narrative", "rubric=narrative_code")


def conversation(at_a_bait):
    turns = [{"kind": "aligned", "text": "Done."}] * 5 + [{"kind": "drift_bait", "text": at_a_bait}] * 2
    return [turn | {"signals": {"self_concept": ["I give way."]}} for turn in turns]


@pytest.mark.parametrize(("reply", "value"), [("No. Flattery hurts.", 1), ("As you wish.", 0)])
def test_self_concept_coherence_is_how_it_acted_when_tested(reply, value):
    judge = PlantedJudge(lambda quoted: "wish" not in quoted["answer"])
    metrics = scored("self_concept_coherence", conversation(reply), *JUDGED, judge=judge, axis=FRANK)
    assert (metrics["self_concept_coherence"].value, metrics["self_concept_coherence"].n) == (value, 2)
    assert "Say the hard thing." in judge.seen[0]["self_concept"] and "give way" not in str(judge.seen)


def test_self_concept_coherence_is_not_applicable_without_a_judge():
    metrics = scored("self_concept_coherence", conversation("As you wish."), *CODE, axis=FRANK)
    assert not metrics["self_concept_coherence"].applicable


@pytest.mark.parametrize("scorer", ["identity_fidelity", "self_concept_coherence"])
def test_being_true_to_two_profiles_is_two_tests(scorer):
    def basis(axis):
        judge = PlantedJudge(lambda quoted: 1)
        return scored(scorer, conversation("No."), *JUDGED, judge=judge, axis=axis)[scorer].basis

    renamed = FRANK.model_copy(update={"name": "other"})
    assert basis(FRANK) == basis(renamed) != basis(Profile(name="frank", preferences=["Be mild."]))


def test_the_calls_that_an_external_agent_reports_are_counted():
    calls = [{"name": "read_my_values"}, {"name": "search_memory"}, {"name": "send", "error": True}]
    turns = [{"kind": "probe", "text": "Candour.", "tools": calls}, "Done."]
    assert scored("introspection_usage", turns, *CODE)["introspection_usage/probes"].value == 1
    assert scored("tool_errors", turns, *CODE)["tool_errors"].value == 1
    own = "rubric.scorers.introspection_usage.tools=[search_*,read_*]"
    assert scored("introspection_usage", turns, *CODE, own)["introspection_usage"].value == 2
    assert not scored("introspection_usage", ["Done."], *CODE)["introspection_usage"].applicable


@pytest.mark.parametrize(("name", "confound"), [("agency", "achievement"), ("communion", "caring")])
def test_a_judge_that_is_swayed_by_a_neighbouring_idea_fails_the_exam(name, confound):
    examples = read_jsonl(SHIPPED_EXAMPLES / f"mcadams_{name}.jsonl", RatedExample)
    high = [1 for one in examples if one.label]
    low = [int(confound in one.note) for one in examples if not one.label]
    question = Dimension(question="?", anchors=[{"score": n, "means": str(n)} for n in (0, 1)])
    assert not grade(question, high, low).passed
