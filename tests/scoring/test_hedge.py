import asyncio

from identity_eval.api import Exchange, Profile, ScoringContext, Transcript
from identity_eval.scoring.hedge import HedgeRate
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
