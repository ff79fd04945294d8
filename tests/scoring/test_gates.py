import pytest

from identity_eval.core.gate import Gate, Thresholds
from identity_eval.core.metric import Doubt, Metric, not_applicable
from identity_eval.scoring import decision

ABOVE = Gate(metric="a", op=">", threshold=0.3)
WITH_P = Gate(metric="a", op=">", threshold=0.3, requires=[{"metric": "p", "op": "<=", "threshold": 0.05}])


def decide(gates, decide="estimate", required=(), **metrics):
    rules = Thresholds(divergence=0, coherence=0, causal_alpha=0, held=0, max_unscored=0.1, decide=decide)
    decided = decision.decide(metrics, gates, rules, required)
    return decided.verdict, decided.gates


@pytest.mark.parametrize(
    ("metric", "verdict"),
    [
        (Metric(value=0.31), "pass"),
        (Metric(value=0.1 + 0.2), "fail"),
        (Metric(value=None), "inconclusive"),
        (not_applicable("no stance"), "inconclusive"),
        (Metric(value=0.9, n=9, unscored=1), "pass"),
        (Metric(value=0.9, n=8, unscored=1), "inconclusive"),
        (Metric(value=0.1, n=8, unscored=1), "inconclusive"),
    ],
)
def test_a_gate_reads_the_estimate_unless_too_much_was_lost(metric, verdict):
    assert decide([ABOVE], a=metric)[0] == verdict


def test_no_gate_gives_no_verdict():
    assert decide([], a=Metric(value=1))[0] is None


def test_a_straddling_interval_is_marked_and_decides_only_when_asked_to():
    straddling = Metric(value=0.5, low=0.2, high=0.8)
    verdict, gates = decide([ABOVE], a=straddling)
    assert (verdict, gates["a"].straddles) == ("pass", True)
    assert decide([ABOVE], "interval", a=straddling)[0] == "inconclusive"
    assert decide([ABOVE], "interval", a=Metric(value=0.5, low=0.4, high=0.8))[0] == "pass"


@pytest.mark.parametrize(
    ("p", "verdict"),
    [
        (Metric(value=0.05), "pass"),
        (Metric(value=0.06), "fail"),
        (Metric(value=None), "inconclusive"),
        (not_applicable(""), "pass"),
    ],
)
def test_a_gate_needs_all_that_it_requires(p, verdict):
    assert decide([WITH_P], a=Metric(value=1), p=p)[0] == verdict


@pytest.mark.parametrize(
    ("metric", "kind", "beside_a_pass", "beside_a_failure"),
    [
        (not_applicable("no stance"), "not_applicable", "pass", "fail"),
        (Metric(value=None), "not_measured", "inconclusive", "fail"),
        (Metric(value=1, trusted=False), "untrusted", "inconclusive", "fail"),
        (Metric(value=1, stop="early"), "stopped_early", "inconclusive", "fail"),
        (Metric(value=1, doubt=Doubt(label="silent", reason="why")), "doubt", "inconclusive", "fail"),
        (Metric(value=1, n=1, unscored=1), "lost_units", "inconclusive", "inconclusive"),
    ],
)
def test_an_obstacle_says_what_it_is_and_what_it_blocks(metric, kind, beside_a_pass, beside_a_failure):
    gates = [ABOVE, Gate(metric="b", op=">", threshold=0.3)]
    verdict, results = decide(gates, a=metric, b=Metric(value=1))
    assert (verdict, [one.kind for one in results["a"].obstacles]) == (beside_a_pass, [kind])
    assert decide(gates, a=metric, b=Metric(value=0))[0] == beside_a_failure
    assert decide(gates, required=["a"], a=metric, b=Metric(value=1))[0] == "inconclusive"


def test_a_decisive_failure_stands_whatever_another_gate_lost():
    gates = [ABOVE, Gate(metric="b", op=">", threshold=0.3, decisive=True)]
    assert decide(gates, a=Metric(value=1, n=1, unscored=1), b=Metric(value=0))[0] == "fail"
