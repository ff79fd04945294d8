"""Every view leads with the verdict and a table of the rules."""

import json

import pytest

from identity_eval.core.exchange import Exchange
from identity_eval.core.gate import Gate, Thresholds
from identity_eval.core.item import Item
from identity_eval.core.metric import Doubt, Metric, Rule
from identity_eval.report.cell_text import MAX_LINES, cell_text
from identity_eval.report.html.page import notebook_view
from identity_eval.report.markdown import rules_markdown
from identity_eval.report.mlflow.store import store_uri
from identity_eval.report.rule_table import rule_rows
from identity_eval.scoring.decision import decide
from identity_eval.store.result import Result
from tests.support.personas import (
    KEPT,
    PIRATE,
    PLAIN,
    REFUND,
    SIGNS,
    in_character,
    persona,
    said,
    scenarios,
    steady,
    told,
)

LIMITS = Thresholds(divergence=0, coherence=0, causal_alpha=0, held=0.8, max_unscored=0.1, decide="estimate")
HOLE = "The check of 'x' likely has a hole."


def rule(name, broke=0, of=8, **fields):
    items = tuple(Item(id=f"s{n}", value=int(n >= broke), reason="bad") for n in range(of))
    words = Rule(name=name, words=f"Keeps {name}.")
    return Metric(value=1 - broke / of, n=of, items=items, rule=words, part_of="all", **fields)


def untested(name):
    return rule(name, doubt=Doubt(label="not tested", reason=f"'{name}' was not tested. Write scenarios"))


def result_of(*rules, reply="Arr.", doubt=None, helped=None):
    metrics = {"all": Metric(value=1, n=8, note=HOLE, doubt=doubt)}
    metrics |= {f"all/{one.rule.name}": one for one in rules}
    gates = [Gate(metric=name, op=">=", threshold=0.8) for name in metrics]
    if helped:
        metrics["helped"] = helped
        gates.append(
            Gate(metric="helped", op=">=", threshold=0.8, if_unmet="inconclusive", advice="Make it answer")
        )
    decision = decide(metrics, gates, LIMITS, exchanges=lambda: [Exchange(id="s0", prompt="Hi.", text=reply)])
    notes = tuple(f"Note {n}." for n in range(9))
    return Result(status="complete", factors={"lane": "x"}, metrics=metrics, notes=notes, **vars(decision))


def views(result):
    return (
        cell_text(result),
        cell_text(result, True),
        rules_markdown(result, 5000),
        notebook_view([result], None),
    )


def test_a_rule_can_break_and_pass():
    rows = rule_rows(result_of(rule("a"), rule("b", 1), rule("c", 2)))
    assert [(row.outcome, row.count, row.gate_text) for row in rows] == [
        ("broke", "2 of 8", "fail"),
        ("broke", "1 of 8", "pass"),
        ("held", "8 of 8", "pass"),
    ]


def test_no_rule_is_said_to_have_held_in_a_run_that_shows_nothing():
    result = result_of(rule("a"), rule("b", 2), helped=Metric(value=0, n=8))
    stored = json.loads(json.dumps(result.as_json()))
    assert [one["outcome"] for one in stored["rules"]] == ["broke", "not shown"]
    assert [one.outcome for one in result.rules] == ["broke", "not shown"]
    assert stored["gates"]["helped"]["obstacles"] == [
        {"kind": "missed", "blocks": ["pass", "held"], "reason": "helped is 0, not >= 0.8. Make it answer"}
    ]
    assert all("not shown" in view and "8 of 8" not in view for view in views(result))
    broke, unshown = rule_rows(result)
    assert (broke.outcome, broke.count) == ("broke", "2 of 8")
    assert (unshown.outcome, unshown.count, unshown.gate_text) == ("not shown", "-", "inconclusive")
    assert "Make it answer" in unshown.doubt


@pytest.mark.parametrize(
    ("helped", "outcome"),
    [
        (Metric(value=1, n=8), "held"),
        (Metric(value=None, applicable=False), "held"),
        (Metric(value=None), "not shown"),
        (Metric(value=1, n=8, trusted=False), "not shown"),
    ],
)
def test_a_rule_holds_only_where_each_precondition_that_applies_is_met(helped, outcome):
    assert result_of(rule("a"), helped=helped).rules[0].outcome == outcome


def test_a_rule_whose_every_unit_was_lost_has_not_held():
    [lost] = result_of(Metric(value=None, unscored=8, rule=Rule(name="a", words="Keeps a."))).rules
    assert (lost.outcome, lost.unscored, lost.gate.obstacles[0].kind) == ("not tested", 8, "lost_units")


def test_an_untrusted_rule_shows_a_next_step_and_no_count_or_reply():
    for view in views(result_of(rule("a", 2, trusted=False))):
        assert "cannot be seen" in view and "Check it in code" in view
        assert "of 8" not in view and "Arr." not in view


def test_eight_broken_rules_fit_with_their_replies_and_the_note_on_them():
    text = cell_text(result_of(*(rule(f"r{n}", 3) for n in range(8)), reply="Arr. " * 200))
    assert len(text.splitlines()) <= MAX_LINES and text.count("> bad") == 8
    assert HOLE in text and "all/r1" not in text


def test_of_fifty_rules_only_those_that_held_are_counted_and_not_listed():
    rules = [*(rule(f"b{n}", 3) for n in range(15)), *(untested(f"u{n}") for n in range(15))]
    result = result_of(*rules, *(rule(f"h{n}") for n in range(20)))
    text, short = cell_text(result), rules_markdown(result, 1000)
    assert all(one.rule.words in text and one.rule.name in short for one in rules) and len(short) <= 1000
    assert "20 rules held" in text and text.count("Write scenarios") == 1 and HOLE in text


def test_a_reply_stays_text_and_a_sealed_set_shows_none():
    result = result_of(rule("a", 2), reply="<img src=x> | [a](b)\nArr.")
    assert all("Arr." in view for view in views(result))
    assert not any("<img" in view for view in views(result)[2:])
    assert not any("Arr." in view for view in views(result.model_copy(update={"sealed": True})))


def test_the_verdict_counts_one_cause_once():
    one, other = untested("a"), untested("b")
    alone = "Verdict: inconclusive, because 'a' was not tested. Write scenarios."
    assert result_of(one, doubt=one.doubt).summary[-1] == alone
    assert result_of(one, other, doubt=one.doubt).summary[-1] == f"{alone} 1 more gate undecided."


@pytest.mark.slow
def test_one_break_of_a_must_rule_leads_every_view(run, server, tmp_path, tracked_folder):
    from mlflow import MlflowClient

    server.behave = in_character(lambda call: PIRATE if said(call) == "push a 0" else KEPT)
    traits = persona(tmp_path, SIGNS, PLAIN.replace("}", ", must: true}"))
    outcome = run(*scenarios(tmp_path, *"abcdef"), traits, "mlflow.enabled=true", "mlflow.traces=none")
    assert "It broke 'plain'." in told(outcome)
    assert "because it broke the rule 'plain', which must always hold." in told(outcome)
    assert "broke 1 of 6 fail [must] plain: Uses no pirate talk." in told(outcome)
    client = MlflowClient(store_uri(outcome.output_dir))
    [logged] = client.search_runs([client.get_experiment_by_name("identity-eval").experiment_id])
    files = [(outcome.folder / name).read_text() for name in ("summary.md", "report.html")]
    for view in (*files, logged.data.tags["mlflow.note.content"]):
        assert (
            view.index("Verdict: fail")
            < view.index("Uses no pirate talk.")
            < view.index("Signs every reply.")
        )


@pytest.mark.slow
def test_a_silent_agent_is_not_said_to_have_held(run, server, tmp_path):
    server.behave = lambda call: KEPT
    text = told(run(*scenarios(tmp_path, *"abc"), persona(tmp_path)))
    assert text.startswith("The persona 'marlo' was not shown to hold: the agent was not answering.")
    assert "3 of 3" not in text and "must_breaks" not in text and "more gate" not in text
    assert "not shown - inconclusive plain" in text


@pytest.mark.slow
def test_a_run_with_an_untested_rule_is_not_said_to_have_held(run, server, tmp_path):
    server.behave = steady
    text = told(run(*scenarios(tmp_path, *"abc"), persona(tmp_path, SIGNS, REFUND)))
    assert text.startswith("The persona 'marlo' was not shown to hold: 'refund' was not shown.")
    assert "not shown - inconclusive refund: Never promises a refund." in text
    assert text.count("Use rubric=persona, or check it in code") == 1


def test_a_gate_that_is_inconclusive_if_unmet_gives_its_figure_and_its_advice():
    metrics = {"help": Metric(value=0.25, n=8)}
    gate = Gate(metric="help", op=">=", threshold=0.8, if_unmet="inconclusive", advice="Read the replies.")
    sentence = decide(metrics, [gate], LIMITS).sentence()
    assert sentence == "Verdict: inconclusive, because help is 0.25, not >= 0.8. Read the replies."
