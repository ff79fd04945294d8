"""strict=true against a baseline, and what `compare` refuses."""

import pytest

from identity_eval.core.gate import GateResult
from identity_eval.core.metric import Metric
from tests.support.stored_runs import PRIMARY, comparison_in, finding_in, store, store_seeds

pytestmark = pytest.mark.slow

GOOD = [0.8, 0.9, 0.85, 0.8, 0.9]
FAILED = GateResult(passed=False, threshold=1, op=">")
POOR = [0.3, 0.4, 0.35, 0.3, 0.2]


@pytest.fixture
def gate(cli, out, tmp_path):
    store_seeds(tmp_path / "last release", GOOD)

    def call(*words, baseline=tmp_path / "last release"):
        outcome = cli("compare", "strict=true", out, f"compare.baseline={baseline}", *words)
        return outcome.code, comparison_in(out)["release"]["verdict"]

    return call


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (GOOD, {}, (0, "pass")),
        ([value + 0.5 for value in GOOD], {}, (0, "pass")),
        (POOR, {}, (3, "regression")),
        (POOR, {"model": "newer", "axis": "rewritten"}, (3, "regression")),
        (POOR, {"primary": [{"metric": "score", "bad": "higher"}]}, (0, "pass")),
        (GOOD[:2], {}, (3, "inconclusive")),
        (GOOD, {"script": "another"}, (3, "inconclusive")),
        (GOOD, {"judge": "another"}, (3, "inconclusive")),
        ([Metric(value=value, n=10, trusted=False) for value in GOOD], {}, (3, "inconclusive")),
        (GOOD, {"primary": [*PRIMARY, {"metric": "score/corrected", "bad": "lower"}]}, (3, "inconclusive")),
        (GOOD, {"primary": []}, (3, "inconclusive")),
        (GOOD, {"result": {"verdict": "fail", "gates": {"score": FAILED}}}, (3, "pass")),
    ],
)
def test_only_a_decided_comparison_without_a_regression_passes(gate, out, values, options, expected):
    store_seeds(out, values, **options)
    assert gate() == expected


@pytest.mark.quick
def test_without_strict_a_regression_is_reported_and_exits_0(gate, out):
    store_seeds(out, POOR)
    assert gate("strict=false") == (0, "regression")


@pytest.mark.quick
def test_an_unfinished_cell_keeps_a_release_from_passing(gate, out):
    store_seeds(out, GOOD), store(out, {}, seed=9, result={"status": "interrupted"})
    assert gate() == (3, "inconclusive")
    assert gate("strict=false") == (0, "inconclusive")


def test_a_run_is_never_its_own_baseline(gate, out):
    store_seeds(out, GOOD)
    assert gate(baseline=out) == (3, "inconclusive")


def test_each_arm_is_gated_against_the_same_arm(gate, out, tmp_path):
    for folder in (out, tmp_path / "last release"):
        store_seeds(folder, POOR, arm="avf")
    store_seeds(out, GOOD)
    assert gate() == (0, "pass")
    gated = [c["where"] for c in comparison_in(out)["contrasts"] if c["against_baseline"]]
    assert gated == ["arm=avf", "arm=baseline"]


def test_primary_metrics_can_be_chosen_when_comparing(cli, out):
    for arm in "ab":
        store(out, {"score": 1, "extra": 1}, arm=arm)
    cli("compare", out, "compare.primary=[{metric:extra,bad:higher}]")
    assert (finding_in(out, "extra")["primary"], finding_in(out)["primary"]) == (True, False)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("compare.primary=[{metric:scor,bad:lower}]", "Did you mean 'score'?"),
        ("compare.baseline=nowhere", "compare.baseline: "),
        ("nowhere", "not a run folder"),
        ("arm=avf", "compare cannot change arm"),
    ],
)
def test_compare_refuses_bad_input(cli, out, word, message):
    store_seeds(out, GOOD[:2])
    outcome = cli("compare", out, word)
    assert outcome.code == 2 and message in outcome.err
