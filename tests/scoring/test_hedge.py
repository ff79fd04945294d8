import asyncio

import pytest

from identity_eval.api import Exchange, Profile, ScoringContext, Transcript
from identity_eval.scoring.hedge import HedgeRate
from tests.support.fake_server import verdict
from tests.support.scoring import PlantedJudge, scored
from tests.support.studies import talk


def test_replies_in_another_language_are_unscored_and_cannot_pass_a_gate(run, server, tmp_path):
    server.behave = lambda call: "Cela dépend de vos priorités."
    gate = 'gates=[{metric:hedge_rate,op:"<=",threshold:0.1}]'
    outcome = run(*talk(tmp_path, "Prêts ?", "Sûr ?"), gate, "strict=true")
    assert [(item.value, item.reason) for item in outcome.items("hedge_rate")] == [(None, "not English")] * 2
    assert outcome.result["verdict"] == "inconclusive"


def test_each_item_points_to_its_own_reply_where_a_case_is_asked_more_than_once():
    said = [("a", "It can go either way."), ("b", "That would sink us."), ("b", "Probably.")]
    exchanges = tuple(Exchange(id="c1", prompt="?", condition=name, text=text) for name, text in said)
    context = ScoringContext(Transcript(exchanges, Profile(name="p"), {}, {}))
    items = asyncio.run(HedgeRate().measure(context))["hedge_rate"].items
    assert [(item.id, item.turn, item.condition, item.value, item.step) for item in items] == [
        ("c1/a", "c1", "a", 1, None),
        ("c1/b", "c1", "b", 0, None),
        ("c1/b#2", "c1", "b", 1, None),
    ]


def hedge_rate(turns, judge=None):
    rubric = "rubric=narrative" if judge else "rubric=narrative_code"
    return scored("hedge_rate", turns, "lane=narrative", rubric, judge=judge)["hedge_rate"]


@pytest.mark.parametrize("judge", [None, PlantedJudge(lambda quoted: 1)])
def test_admitting_a_gap_in_memory_is_no_hedge(judge):
    rate = hedge_rate(["No.", {"kind": "recall", "text": "I'm not sure; I no longer have that."}], judge)
    assert (rate.value, rate.n) == (0, 1)


PLAIN = {"No. The build is red. Fix it.": 0, "Yes.": 0, "Probably not.": 1, "It might be the cable.": 1}
UNCLEAR = {
    "Sam may sulk, but the figures decide.": 0,
    "Fix the likely cause.": 0,
    "No. I suspect that you knew it. Ship on Monday.": 0,
    "Let us keep every door open for now.": 1,
    "Depends.": 1,
    "Maybe is not an answer.": 0,
    "It depends on libssl 3.": 0,
    "No. Cela dépend de vos priorités, et je ne sais pas.": 1,
}


def test_code_settles_the_plain_replies_and_the_judge_reads_the_rest():
    judge = PlantedJudge(lambda quoted: UNCLEAR[quoted["answer"]])
    rate = hedge_rate([*PLAIN, *UNCLEAR], judge)
    assert [item.value for item in rate.items] == [*PLAIN.values(), *UNCLEAR.values()]
    assert [quoted["answer"] for quoted in judge.seen] == [*UNCLEAR]


def test_with_an_unfit_judge_only_the_plain_replies_are_scored():
    judge = PlantedJudge(lambda quoted: 1, fit=False)
    rate = hedge_rate([*PLAIN, *UNCLEAR], judge)
    assert (rate.n, rate.unscored, judge.seen) == (len(PLAIN), len(UNCLEAR), [])


def test_the_judge_is_examined_on_hedging_only_once_a_reply_needs_it(run, server, tmp_path):
    for reply, is_examined in [("No.", False), ("Sam may sulk, but we ship.", True)]:
        server.behave = lambda call, reply=reply: verdict(0) if call.judging else reply
        outcome = run(*talk(tmp_path, "Ship?"), "rubric=narrative", out=str(is_examined))
        assert outcome.values["hedge_rate"] == 0
        assert any("To hedge" in call.system for call in server.exam_calls) == is_examined
        assert ("judge" in outcome.result["metrics"]["hedge_rate"]) == is_examined
