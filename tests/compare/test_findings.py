"""Which test a metric gets, and what is concluded from it."""

import pytest
from scipy import stats

from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.stats.estimates import across_groups, mean
from tests.support.stored_runs import cases, comparison_in, finding_in, store, store_seeds

LOW = [0.2, 0.3, 0.25, 0.35, 0.3, 0.2]
HIGH = [0.6, 0.5, 0.7, 0.65, 0.4, 0.6]


def finding_of(comparison, metric="score"):
    (contrast,) = comparison["contrasts"]
    return next(finding for finding in contrast["findings"] if finding["metric"] == metric)


@pytest.fixture
def compared(compare, out):
    def call(first, second, **second_options):
        folders = store_seeds(out, first) + store_seeds(out, second, **({"arm": "avf"} | second_options))
        return finding_of(compare(*folders))

    return call


def test_conversations_are_compared_by_welch_with_seeds_as_replicates(compared):
    finding, expected = compared(HIGH, LOW), stats.ttest_ind(LOW, HIGH, equal_var=False)
    assert [finding[key] for key in ("p", "low", "high")] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )
    assert (finding["outcome"], finding["worse"], finding["other"]["n"]) == ("different", True, 6)
    assert finding["other"]["low"] == pytest.approx(stats.ttest_1samp(LOW, 0).confidence_interval().low)
    assert finding["sentence"].startswith("score is lower with arm=avf than with arm=baseline (worse)")


def test_noise_is_no_clear_difference(compared):
    assert compared(LOW, [0.3, 0.2, 0.35, 0.25, 0.2, 0.35])["outcome"] == "no clear difference"


@pytest.mark.parametrize(
    ("first", "second", "needed"), [([0], [1], 5), ([0, 0], [1, 1], 5), ([0, 1, 2], [1, 2, 3], 17)]
)
def test_too_few_seeds_are_inconclusive_with_how_many_are_needed(compared, first, second, needed):
    finding = compared(first, second)
    assert (finding["outcome"], finding["needed"]) == ("inconclusive", needed)
    assert f"about {needed} a side are needed" in finding["sentence"]


def test_cases_are_paired(compared):
    finding = compared([cases(*[1] * 1, *[0] * 7, *[1] * 12)], [cases(*[0] * 1, *[1] * 7, *[1] * 12)])
    assert (finding["test"], finding["p"], finding["difference"]) == ("exact McNemar", 0.0703125, 0.3)
    assert finding["low"] < 0.3 < finding["high"]


def test_more_seeds_do_not_make_more_cases(compared):
    finding = compared([cases(0, 0, 0, 0), cases(0, 0, 0, 0)], [cases(1, 1, 1, 1), cases(1, 1, 0, 0)])
    assert (finding["other"]["n"], finding["difference"], finding["p"]) == (4, 0.75, 2 / 2**4)
    assert finding["outcome"] == "inconclusive"


def test_cases_of_different_scripts_are_not_paired_though_their_ids_match(compared):
    finding = compared([cases(*[0, 1] * 6)], [cases(*[1, 1, 0] * 4)], arm="baseline", script="other")
    assert (finding["test"], finding["unit"]) == ("Welch", "cases")


def test_one_seed_of_several_histories_is_compared_across_them(compared):
    def histories(means):
        return across_groups(
            (Item(id=f"q{i}", value=m, group=str(h)) for h, m in enumerate(means) for i in range(9)),
            name="histories",
        )

    finding = compared([histories(LOW)], [histories(HIGH)])
    assert (finding["unit"], finding["other"]["n"], finding["outcome"]) == ("histories", 6, "different")


@pytest.mark.parametrize(("lost", "outcome"), [(1, "different"), (2, "inconclusive")])
def test_lost_pairs_past_the_limit_make_any_difference_inconclusive(compared, lost, outcome):
    finding = compared([cases(*[None] * lost, *[1] * (20 - lost))], [cases(*[0] * 19, None)])
    assert (finding["outcome"], finding["other"]["n"], finding["difference"]) == (outcome, 19 - lost, -1)


def test_lost_turns_past_the_limit_are_inconclusive_too(compared):
    finding = compared(HIGH, [Metric(value=value, n=8, unscored=2) for value in LOW])
    assert (finding["outcome"], finding["worse"]) == ("inconclusive", False)


def test_scores_from_two_versions_of_a_scorer_are_not_compared(compared):
    finding = compared(HIGH, LOW, version="2")
    assert (finding["outcome"], finding["difference"]) == ("not compared", None)


def test_an_untrusted_metric_is_not_compared(compared):
    finding = compared(HIGH, [Metric(value=value, n=8, trusted=index > 0) for index, value in enumerate(LOW)])
    assert (finding["outcome"], finding["p"], finding["worse"]) == ("not compared", None, False)
    assert "the judge failed its exam" in finding["sentence"]


@pytest.mark.parametrize(("reading", "outcome"), [("tokens", "not compared"), ("reasoning", "different")])
def test_a_judge_read_in_another_way_is_another_instrument(compare, out, reading, outcome):
    """The first release, which stored no reading, read by reasoning."""
    old, new = store_seeds(out, HIGH, judge="j"), store_seeds(out, LOW, arm="avf", judge="j", reading=reading)
    assert finding_of(compare(*old, *new))["outcome"] == outcome


def test_what_was_read_in_code_is_compared_across_judges(compare, out):
    for arm, values in (("a", HIGH), ("b", LOW)):
        store_seeds(out, [Metric(value=value, n=8, in_code=True) for value in values], arm=arm, judge=arm)
    assert finding_of(compare(*sorted(out.iterdir())))["outcome"] == "different"


def test_holm_covers_the_primary_metrics_of_every_comparison_and_no_other(compare, out):
    for arm, shift in (("a", 0), ("b", 0.07), ("c", 0.1)):
        for seed, value in enumerate(LOW):
            metrics = dict.fromkeys(("score", "extra", "score/p"), value + shift)
            store(out, metrics, arm=arm, seed=seed)
    findings = [f for contrast in compare(*sorted(out.iterdir()))["contrasts"] for f in contrast["findings"]]
    assert [f["metric"] for f in findings] == ["score", "extra"] * 3
    primary, exploratory = findings[2:4]
    assert primary["p_holm"] == pytest.approx(3 * primary["p"])
    assert (primary["outcome"], exploratory["outcome"]) == ("no clear difference", "different")
    assert (exploratory["p_holm"], exploratory["worse"]) == (None, False)
    assert "(exploratory)" in exploratory["sentence"]


def test_a_p_value_is_known_by_its_kind_and_not_by_its_name(cli, out):
    metrics = {"score": 1, "chance": Metric(value=0.5, kind="p_value", part_of="score"), "letters/p": 1}
    for arm in "ab":
        store(out, metrics, arm=arm, described=True)
    cli("compare", out)
    (contrast,) = comparison_in(out)["contrasts"]
    assert [finding["metric"] for finding in contrast["findings"]] == ["score", "letters/p"]
    refused = cli("compare", out, "compare.primary=[{metric:chance,bad:higher}]")
    assert refused.code == 2 and "is a p-value; compare 'score'" in refused.err


def test_an_unfinished_cell_is_left_out_and_counted(cli, out):
    store_seeds(out, HIGH), store_seeds(out, LOW, arm="avf")
    store(out, {"score": 99}, arm="avf", seed=7, result={"status": "failed"})
    assert "1 of 13 cells did not finish" in cli("compare", out).out
    assert finding_in(out)["reference"]["value"] == pytest.approx(sum(LOW) / 6)


def test_only_a_share_gets_the_interval_of_a_share(compare, out):
    differences = mean(Item(id=f"c{index}", value=0) for index in range(8))
    metrics = {"score": cases(*[0] * 8), "effect": differences}
    found = compare(store(out, metrics), store(out, metrics, arm="avf"))
    assert finding_of(found)["other"]["high"] == pytest.approx(0.324, abs=0.001)
    assert finding_of(found, "effect")["other"] == {"value": 0, "low": None, "high": None, "n": 8}
