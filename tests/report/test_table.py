"""A sweep's table, and the files that a paper needs."""

import csv
import io
import math
from xml.etree import ElementTree

import pytest
from scipy import stats

from identity_eval.config.compose import Sources, composing
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric, not_applicable
from identity_eval.run.cell import plan_cell, plan_cells
from identity_eval.store.folder import RunFolder
from tests.support.fake_server import error, verdict
from tests.support.stored_runs import cases, store, store_seeds
from tests.support.studies import SMALL, echo

DIVERGENCE = {"lane": "divergence", "script": "dev", "rubric": "code"}
CRASHED = {"status": "failed", "error": "the server is down"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "outputs"


@pytest.fixture
def table(cli, out):
    """Compares what is stored, and returns the rows of table.csv."""

    def call():
        call.printed = cli("compare", out, "mlflow.enabled=false").out
        return records(out, "table.csv")

    return call


def text(out, name):
    [path] = out.glob(f"sweep_*/{name}")
    return path.read_text("utf-8-sig")


def records(out, name):
    return list(csv.DictReader(io.StringIO(text(out, name))))


def graded(*values):
    items = tuple(Item(id=f"c{index}", value=value) for index, value in enumerate(values))
    return cases(*(0 for _ in values)).changed(value=sum(values) / len(values), items=items)


def picked(rows, *keys):
    return sorted(tuple(row[key] for key in keys) for row in rows)


def test_a_row_joins_its_lanes_and_takes_an_interval_over_its_seeds(table, out):
    values = [0.2, 0.3, 0.7]
    store_seeds(out, values, arm="avf")
    store_seeds(out, [0.1], arm="baseline")
    store(out, {"gap": 0.9}, arm="avf", **DIVERGENCE)
    avf, baseline = sorted(table(), key=lambda row: row["arm"])
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    assert [
        float(avf[key]) for key in ("score", "low/score", "high/score", "n/score", "gap")
    ] == pytest.approx([0.4, interval.low, interval.high, 3, 0.9])
    assert (baseline["score"], baseline["gap"]) == ("0.1", "")


def test_more_seeds_of_the_same_cases_are_not_more_cases(table, out):
    store_seeds(out, [cases(1, 1, 0, 0), cases(1, 0, 0, 0), cases(1, 1, 1, 0)])
    assert picked(table(), "score", "n/score", "seeds") == [("0.5", "4", "3")]


@pytest.mark.parametrize(
    ("second", "caveat"),
    [
        (Metric(value=0.75, n=9, trusted=False), "untrusted"),
        (Metric(value=0.75, n=1, unscored=9), "unscored"),
        (Metric(value=None, n=0, unscored=1), "unscored"),
    ],
)
def test_a_figure_that_must_not_be_used_is_not_under_its_name(table, out, second, caveat):
    store_seeds(out, [0.25, second], arm="avf")
    store_seeds(out, [0.25, 0.75])
    avf, baseline = sorted(table(), key=lambda row: row["arm"])
    assert (avf["score"], avf["low/score"], baseline["score"]) == ("", "", "0.5")
    assert avf["caveat/score"].startswith(caveat) and not baseline["caveat/score"]
    for shown in (table.printed, *(text(out, name) for name in ("table.tex", "report.html", "summary.md"))):
        assert ", withheld)" in shown and f", {caveat}: " in shown


def test_an_unverified_seed_is_not_pooled_and_a_metric_that_does_not_apply_is_no_zero(table, out):
    store_seeds(out, [0.25, not_applicable("No such turn.")])
    store(out, {"score": 1}, seed=2, result={"unverified": True})
    assert picked(table(), "score", "caveat/score") == [("", "unverified: 1"), ("0.25", "")]


@pytest.mark.parametrize(
    "other",
    [
        {"script": "long"},
        {"rubric": "strict", "version": "2"},
        {"judge": "harsh"},
        {"content": {"script": "edited"}},
    ],
)
def test_only_seeds_are_pooled(table, out, other):
    store(out, {"score": 0.25})
    store(out, {"score": 0.75}, seed=1, **other)
    store(out, {"gap": 0.5}, **DIVERGENCE)
    assert picked(table(), "score", "gap") == [("0.25", "0.5"), ("0.75", "0.5")]
    assert "repeat the same figures" in table.printed


def test_two_models_of_one_name_are_not_joined_across_lanes(table, out):
    store(out, {"score": 0.25}, content={"model": {"name": "fake", "temperature": 0}})
    store(out, {"gap": 0.5}, content={"model": {"name": "fake", "temperature": 1}}, **DIVERGENCE)
    assert picked(table(), "model.temperature", "score", "gap") == [("0", "0.25", ""), ("1", "", "0.5")]


def test_a_name_that_two_lanes_use_is_two_columns(table, out):
    store(out, {"score": 0.25})
    store(out, {"score": 0.75}, **DIVERGENCE)
    [row] = table()
    assert (row["narrative/score"], row["divergence/score"], "score" in row) == ("0.25", "0.75", False)


def test_a_crashed_cell_is_counted_and_marked_and_is_no_score(table, out):
    store(out, {"score": 0.5})
    store(out, {}, seed=1, result=CRASHED)
    store(out, {}, arm="avf", result=CRASHED)
    assert picked(table(), "arm", "score", "unfinished", "caveat/score", "verdict/narrative") == [
        ("avf", "", "1", "unfinished", "inconclusive"),
        ("baseline", "0.5", "1", "unfinished", "inconclusive"),
    ]
    assert "3 cells, of which 1 finished" in text(out, "methods.md")


def test_names_stay_text_in_every_file(table, out):
    for model in ("=1+1", r"\input{x}&_%$#", "<script>alert(1)</script>", "[a](http://b)|c"):
        store(out, {"score": -0.5, "@../../sum": 1}, model=model)
    rows = table()
    assert not any(field.startswith(("=", "@")) for row in rows for pair in row.items() for field in pair)
    assert {row["score"] for row in rows} == {"-0.5"}
    latex = text(out, "table.tex")
    assert r"\textbackslash{}input\{x\}\&\_\%\$\#" in latex and r"\input" not in latex
    assert not any(line.startswith("[") for line in latex.splitlines())
    figures = list(out.glob("sweep_*/figures/*.svg"))
    assert figures and all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in figures)
    for name in ("methods.md", "summary.md", "report.html", f"figures/{figures[0].name}"):
        assert "<script>alert" not in text(out, name)
    assert "[a](http://b)" not in text(out, "methods.md")


@pytest.mark.parametrize(
    ("old", "new", "measure", "size"),
    [
        ([0.1, 0.2, 0.3], [0.3, 0.4, 0.5], "Hedges' g", 1.6),
        ([cases(0, 0, 0, 1)], [cases(0, 1, 1, 1)], "Cohen's h", math.pi / 3),
        ([graded(0, 0, 0)], [graded(0.1, 0.2, 0.3)], "Cohen's dz", 2),
    ],
)
def test_a_difference_has_its_effect_size(table, out, old, new, measure, size):
    store_seeds(out, old, arm="a")
    store_seeds(out, new, arm="b")
    table()
    [found] = records(out, "differences.csv")
    assert (found["effect_measure"], float(found["effect_size"])) == (measure, pytest.approx(size))


@pytest.mark.slow
def test_the_study_gives_one_table_and_methods_from_its_own_settings(run, server, out):
    def behave(call):
        if call.body["model"] == "down":
            return error(401)
        return verdict(1) if call.judging else f"{echo(call)} Reply {call.seed}."

    server.behave = behave
    words = ("seed=0", "axis=careful", "lane.cases=5", "script=narrative_short", "judge.name=referee")
    outcome = run("-m", "experiment=study", *words, "model.temperature=0.55", "thresholds.divergence=0.45")
    assert outcome.code == 0, outcome.err
    assert "lane.cases=5 applies only to lane=divergence" in outcome.err
    rows = records(out, "table.csv")
    assert picked(rows, "arm", "n/divergence") == [("avf", "5"), ("baseline", "5")]
    names = ("divergence", "coherence/axis", "causal_check", "mcadams/agency")
    for result in outcome.results:
        [row] = [row for row in rows if row["arm"] == result["factors"]["arm"]]
        own = {name: metric["value"] for name, metric in result["metrics"].items() if name in names}
        assert own and {name: float(row[name]) for name in own} == own
    assert all(name in text(out, "summary.md") for name in names)
    methods = text(out, "methods.md")
    version, exam = outcome.results[0]["tool_version"], outcome.results[-1]["exam"][0]["examples"]
    for part in (
        "temperature 0.55",
        "judge referee",
        "narrative_short",
        "divergence above 0.45",
        version,
        exam,
    ):
        assert part in methods
    assert methods.count("Does the speaker act that way") == 1 and "127.0.0.1" not in methods


def test_analyse_keeps_each_seed_and_claims_no_call(run, cli, out):
    run("-m", *SMALL, "seed=0,1")
    outcome = cli("analyse", out, "thresholds.divergence=0.9")
    assert outcome.code == 0 and "came from the cache" not in outcome.out
    assert [RunFolder(folder).config()["seed"] for folder in outcome.folders] == [0, 1]
    assert "cannot change seed" in cli("analyse", out, "seed=0").err


def planned(*words):
    with composing(Sources((*words, "model=ollama", "model.name=x"), multirun=True)) as composer:
        return plan_cells(composer.cells(plan_cell))


def test_each_lane_takes_only_its_own_script_and_is_not_run_twice_for_anothers():
    cells = planned("lane=divergence,narrative", "script=narrative_short,narrative_v2")
    scripts = sorted(cell.inputs.factors["script"] for cell in cells)
    assert scripts == ["divergence_dev", "narrative_short", "narrative_v2"]


@pytest.mark.parametrize("word", ["lane.casse=5", "+lane.casse=5", "script=narrative_shrot", "lane.cases=-1"])
def test_a_setting_that_suits_no_lane_is_refused(run, server, word):
    outcome = run("-m", "lane=divergence,narrative", word)
    assert (outcome.code, server.calls) == (2, []) and word.partition("=")[0].strip("+") in outcome.err


@pytest.mark.parametrize(
    "lane", ["divergence", "narrative", "contamination", "self_report", "persona", "carryover"]
)
def test_the_pair_of_profiles_suits_each_lane(lane):
    cells = planned(f"lane={lane}", "axis=careful,bold", "contrast=opposite")
    assert [cell.inputs.factors["axis"] for cell in cells] == ["careful", "bold"]


def test_a_row_claims_only_the_seeds_that_each_of_its_lanes_has(table, out):
    store_seeds(out, [0.25, 0.75])
    store(out, {"gap": 0.5}, **DIVERGENCE)
    assert picked(table(), "seeds", "cells") == [("1", "3")]


@pytest.mark.parametrize(("second_judge", "is_warned"), [("b", True), ("a", False)])
def test_the_table_says_if_each_model_judged_itself(table, out, second_judge, is_warned):
    store(out, {"score": 0.25}, model="a", judge="a")
    store(out, {"score": 0.75}, model="b", judge=second_judge)
    table()
    for shown in (table.printed, text(out, "table.tex"), text(out, "methods.md")):
        assert ("Do not rank the rows on score" in shown) == is_warned


def test_methods_has_every_condition_of_a_gate_and_every_setting_but_private_text(run, out):
    sent = ("+model.extra_body.top_p=0.35", "+model.extra_body.user=someone@example.org")
    run("-m", *SMALL, "seed=0,1", "arm=avf", "arm.max_rounds=3", "thresholds.causal_alpha=0.02", *sent)
    methods = text(out, "methods.md").replace("\\", "")
    assert "causal_check above 0 (with causal_check/p at most 0.02, causal_check/direction above 0" in methods
    assert "top_p 0.35" in methods and "max_rounds 3" in methods and "someone" not in methods


def test_methods_keeps_a_primary_metric_that_was_not_tested_and_counts_the_cells_of_a_note(table, out):
    primary = [{"metric": name, "bad": "lower"} for name in ("score", "absent")]
    store_seeds(out, [0.1, 0.2], arm="a", primary=primary, result={"notes": ["3 replies are lost."]})
    store_seeds(out, [0.3, 0.5], arm="b", primary=primary)
    table()
    methods = text(out, "methods.md")
    assert "were score and absent. Of these, absent could not be tested." in methods
    assert "In 2 of 4 cells: 3 replies are lost." in methods


def test_analyse_of_the_output_folder_keeps_the_sides_of_its_sweep(run, cli, out):
    run("-m", *SMALL, "arm=baseline,avf")
    assert cli("analyse", out, "thresholds.divergence=0.9").code == 0
    assert {row["comparison"] for row in records(out, "differences.csv")} == {"arm=avf against arm=baseline"}


def test_shares_that_never_vary_have_no_effect_size(table, out):
    for arm in "ab":
        store(out, {"score": cases(1, 1, 1)}, arm=arm)
    table()
    assert picked(records(out, "differences.csv"), "effect_size") == [("",)]


def test_the_title_names_only_what_was_swept(table, out):
    for arm in "ab":
        store(out, {"score": 0.25}, arm=arm)
        store(out, {"gap": 0.5}, arm=arm, **DIVERGENCE)
    table()
    assert " by arm <small>" in text(out, "report.html")
