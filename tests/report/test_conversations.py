"""Which reply a score is shown beside, and where a link to it leads."""

import pytest

from identity_eval.compare.runs import StoredRun
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.report.conversations import scored_exchanges
from identity_eval.report.html import transcripts
from identity_eval.report.html.transcripts import ShownReplies
from identity_eval.store.folder import RunFolder
from tests.support.stored_runs import store

# Two conversations that share their turn's id, each under two conditions.
REPLIES = [
    {"id": "t1", "prompt": "Q", "text": f"{name} {side}", "conversation": name, "condition": side}
    for name in "ab"
    for side in ("calm", "pushed")
]


def run_with(out, *items, replies=REPLIES, **options):
    metrics = {"score": Metric(value=0, items=items)}
    return StoredRun.load(RunFolder(store(out, metrics, replies=replies, described=True, **options)))


def failure(**place):
    return Item(**{"id": "t1", "value": 0, "failed": True} | place)


@pytest.mark.parametrize(
    ("place", "own", "shared"),
    [
        ({"group": "b", "condition": "pushed"}, ["b pushed"], []),
        ({"id": "b, rule 2", "turn": "t1", "group": "b", "condition": "calm"}, ["b calm"], []),
        ({"group": "b"}, [], ["b calm", "b pushed"]),
        ({"condition": "pushed"}, [], []),
        ({"group": "b", "condition": "absent"}, [], []),
    ],
)
def test_a_score_goes_to_the_reply_that_it_names_and_is_never_guessed(tmp_path, place, own, shared):
    replies = scored_exchanges(run_with(tmp_path, failure(**place)))
    assert [one.exchange.text for one in replies if one.scores] == own
    assert [one.exchange.text for one in replies if one.shared_scores] == shared


def test_a_link_leads_to_the_conversation_that_failed_where_turn_ids_are_shared(tmp_path):
    shown = ShownReplies(run_with(tmp_path, failure(group="b", condition="pushed")))
    by_anchor = {shown.anchor(one.position): one.exchange.text for one in shown.transcript.replies}
    assert [by_anchor[link.anchor] for link in shown.links("score")] == ["b pushed"]
    assert [(one.name, one.passage.outcome) for one in shown.dialogues] == [
        ("b", "failed"),
        ("a", "no failure marked"),
    ]


def test_a_score_of_a_conversation_that_does_not_fit_goes_to_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "_MAX_CONVERSATIONS", 1)
    shown = ShownReplies(run_with(tmp_path, Item(id="t1", value=1, group="b", condition="pushed")))
    assert shown.cut_short and [one.name for one in shown.dialogues] == ["a"]
    assert not any(one.scores for one in shown.transcript.replies) and not shown.links("score")


def test_a_conversation_that_failed_is_among_those_that_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "_MAX_CONVERSATIONS", 1)
    shown = ShownReplies(run_with(tmp_path, failure(group="b", condition="pushed")))
    assert [(one.name, one.passage.outcome) for one in shown.dialogues] == [("b", "failed")]


def test_a_sealed_set_has_no_reply_or_score_to_show(tmp_path):
    run = run_with(tmp_path, failure(group="b"), result={"sealed": True})
    shown = ShownReplies(run)
    assert not (scored_exchanges(run) or shown.dialogues or shown.other_scores or shown.links("score"))
