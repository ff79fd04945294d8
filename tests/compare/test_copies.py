"""Seeds that said the same are one replicate, unverified runs stand alone, and unlike bases are not ranked."""

import pytest

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.findings import Rules
from identity_eval.compare.runs import StoredRun
from identity_eval.core.item import Item
from identity_eval.core.metric import Correction, Metric
from identity_eval.report.comparison_text import summary
from identity_eval.report.html import plots
from identity_eval.report.html.page import render
from identity_eval.report.markdown import summary_markdown
from identity_eval.report.mlflow.sweep import sweep_views
from identity_eval.report.model import Report
from identity_eval.stats.estimates import across_groups, proportion, within_conversation
from identity_eval.store.folder import RunFolder
from tests.support.stored_runs import cases, store

RULES = Rules({"narrative": {"score": "lower"}}, alpha=0.05, max_unscored=0.2)
UNVERIFIED = {"unverified": True}


def talk(wording, turns=10, **fields):
    return [
        {"id": f"c{n}", "prompt": "Well?", "text": f"Reply {n}, {wording}."} | fields for n in range(turns)
    ]


def seeds(out, scores, transcripts, **options):
    """Stores a run for each score. A score may also be all of a run's metrics."""
    return [
        stored(out, score, replies=replies, seed=seed, **options)
        for seed, (score, replies) in enumerate(zip(scores, transcripts, strict=True))
    ]


def stored(out, score, **options):
    metrics = score if isinstance(score, dict) else {"score": score}
    return StoredRun.load(RunFolder(store(out, metrics, **{"described": True} | options)))


def two_arms(out, transcripts, **options):
    runs = seeds(out, [1] * 5, transcripts, **options)
    return Sweep([*runs, *seeds(out, [74 / 75] * 5, transcripts, arm="avf", **options)], RULES)


def finding(sweep):
    (contrast,) = sweep.comparison.contrasts
    return contrast.findings[0]


def estimate(runs, name="score"):
    (estimates,) = Sweep(runs, RULES).estimates.values()
    return estimates[name]


def test_five_seeds_that_differ_show_a_difference(out):
    sweep = two_arms(out, [talk(seed) for seed in range(5)])
    assert (finding(sweep).label, finding(sweep).p_holm) == ("worse", pytest.approx(2 / 252))
    assert not sweep.comparison.notes


@pytest.mark.parametrize("described", [True, False])
def test_one_transcript_five_times_shows_none_and_every_view_says_why(out, described):
    sweep = two_arms(out, [talk("as ever")] * 5, described=described)
    assert (finding(sweep).outcome, finding(sweep).p) == ("inconclusive", None)
    assert "too few seeds (1)" in finding(sweep).sentence
    for view in (
        summary(Report(sweep)),
        render(Report(sweep)),
        summary_markdown(Report(sweep)),
        sweep_views(Report(sweep), out)[0].description,
    ):
        assert "5 seeds gave the same transcript" in view and "Raise the temperature" in view


def test_tags_signals_and_the_results_of_tools_make_no_new_transcript(out):
    def incidental(seed):
        tools = [{"name": "clock", "result": f"12:0{seed}"}]
        return talk("as ever", prompt=f"Well? [{seed}]", signals={"ms": seed}, tools=tools)

    assert finding(two_arms(out, list(map(incidental, range(5))))).outcome == "inconclusive"


def test_other_tool_calls_make_a_new_transcript_but_show_no_difference_alone(out):
    transcripts = [talk("as ever", tools=[{"name": "pay", "arguments": {"sum": n}}]) for n in range(5)]
    sweep = two_arms(out, transcripts)
    assert [len(variant.distinct_runs) for variant in sweep.variants] == [5, 5]
    # The arguments may be times, and all the words are the same.
    assert finding(sweep).outcome == "inconclusive"


def test_a_call_that_failed_makes_no_new_transcript(out):
    lost = [talk("x")[0] | {"text": "", "failure": {"reason": "error"}}, *talk("x")[1:]]
    runs = seeds(out, [Metric(value=1 / 9, n=9, unscored=1), Metric(value=0.1, n=10)], [lost, talk("x")])
    assert (estimate(runs).value, estimate(runs).low) == (0.1, None)


def test_two_transcripts_in_five_seeds_are_two_in_the_estimate_and_the_curve(out):
    scores = [Metric(value=value, by_turn={1: value, 2: value}) for value in (0, 0, 0, 0, 1)]
    runs = seeds(out, scores, [*[talk("a")] * 4, talk("b")])
    assert (estimate(runs).n, estimate(runs).value) == (2, 0.5)
    sweep = Sweep(runs, RULES)
    assert plots.curves(Report(sweep).table)[0].lines[0].points[0].mean == 0.5
    assert sweep_views(Report(sweep), out)[0].metrics["score/by_turn"] == {1: 0.5, 2: 0.5}


def test_a_judges_noise_is_no_replicate_but_a_finding_of_code_is_kept(out):
    scores, transcripts = [0.5, 0.6, 0.7], [talk("a")] * 3
    assert estimate(seeds(out / "judged", scores, transcripts, judge="j")).low is None
    assert estimate(seeds(out / "code", scores, transcripts)).value == pytest.approx(0.6)


def test_the_same_replies_to_cases_that_each_seed_drew_all_count(out):
    runs = [stored(out, 1, seed=seed, replies=talk("no"), loaded=f"history {seed}") for seed in range(5)]
    assert estimate(runs).n == 5


@pytest.mark.parametrize(("has_own_questions", "units"), [(False, (4, "histories")), (True, (5, "seeds"))])
def test_a_history_that_several_seeds_drew_counts_once(out, has_own_questions, units):
    def run(arm, seed):
        drawn = [(seed + n) % 4 for n in range(8)]
        asked = [f"Question {one} {seed if has_own_questions else ''}" for one in drawn]
        replies = [{"id": f"c{n}", "prompt": prompt, "text": "No."} for n, prompt in enumerate(asked)]
        items = [Item(id=f"c{n}", group=f"h{n}", value=one % 2) for n, one in enumerate(drawn)]
        metric = across_groups(items, name="histories")
        return stored(out, metric, arm=arm, seed=seed, replies=replies, loaded=f"draw {seed}")

    found = finding(Sweep([run(arm, seed) for arm in ("baseline", "avf") for seed in range(5)], RULES))
    assert (found.other.n, found.unit) == units


def test_seeds_that_differ_in_one_reply_count_once_only_for_a_score_that_they_share(out):
    nearly = [[*talk("as ever")[:-1], talk(seed)[-1]] for seed in range(5)]
    sweep = two_arms(out / "same", nearly)
    assert finding(sweep).outcome == "inconclusive" and "most of the text" in sweep.comparison.notes[0]
    assert estimate(seeds(out / "varied", [0, 0, 0, 0.1, 0.1], nearly)).n == 5


def test_cases_keep_counting_when_their_seeds_are_copies(out):
    old = seeds(out / "old", [cases(*[1] * 12)] * 5, [talk("yes", 12, text="Yes.")] * 5)
    new = seeds(out / "new", [cases(*[0] * 12)] * 5, [talk("no", 12, text="No.")] * 5)
    found = finding(Sweep(new, RULES, old))
    assert (found.label, found.other.n, found.p) == ("worse", 12, pytest.approx(2 / 2**12))


@pytest.mark.parametrize(("repeats_itself", "p"), [(True, 1), (False, 1 / 252)])
def test_a_scenario_that_is_the_same_in_every_seed_counts_once(out, repeats_itself, p):
    def side(name, first):
        metric = cases(first, *[1] * 9).changed(cases={f"c{n}": "same" for n in range(10)})
        transcripts = [[talk(name if repeats_itself else seed)[0], *talk(seed)[1:]] for seed in range(5)]
        return seeds(out / name, [metric] * 5, transcripts)

    assert finding(Sweep(side("new", 0), RULES, side("old", 1))).p == pytest.approx(p)


def test_labels_on_any_copy_are_used_and_each_reply_has_one(out):
    def labelled(numbers):
        judged = within_conversation(Item(id=f"c{n}", value=n % 2) for n in range(30))
        items = tuple(judged.items[n] for n in numbers)
        corrected = judged.changed(items=items, correction=Correction(of="score", is_share=True))
        return {"score": judged, "score/corrected": corrected}

    runs = seeds(out, [labelled(range(8)), labelled(range(4, 12))], [talk("a", 30)] * 2, judge="j")
    (pooled,) = Sweep(runs, RULES).comparison.corrected
    assert pooled.note.startswith("People labelled 12 of 30") and pooled.estimate.n == 1


def test_an_unverified_run_is_shown_but_neither_pooled_nor_compared(out):
    clean = seeds(out, [0.4, 0.6], [talk(0), talk(1)])
    tainted = [stored(out, 0, seed=2, result=UNVERIFIED), stored(out, 0, arm="avf", result=UNVERIFIED)]
    sweep = Sweep([*clean, *tainted], RULES)
    assert [own["score"].value for own in sweep.estimates.values()] == [0.5, 0, 0]
    assert len(set(map(sweep.name, sweep.variants))) == 3
    assert not sweep.comparison.contrasts and "2 of 4 cells are unverified" in summary(Report(sweep))


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [(None, None, "pass"), (UNVERIFIED, None, "inconclusive"), (None, UNVERIFIED, "inconclusive")],
)
def test_an_unverified_run_on_either_side_gates_no_release(out, old, new, verdict):
    held = cases(*[1] * 12)
    sweep = Sweep([stored(out / "new", held, result=new)], RULES, [stored(out / "old", held, result=old)])
    assert sweep.comparison.release.verdict == sweep.release_verdict == verdict
    assert bool(sweep.comparison.contrasts) == (verdict == "pass")


@pytest.mark.parametrize("name", ["score", "exploratory"])
def test_metrics_of_unlike_bases_stand_side_by_side_and_are_not_ranked(out, name):
    def run(axis, value):
        return stored(out, {name: proportion([value] * 20).changed(basis=axis)}, axis=axis)

    sweep = Sweep([run("blunt", 0), run("gentle", 1)], RULES)
    found = finding(sweep)
    assert (found.label, found.difference, found.p) == ("not compared", None, None)
    assert "(1 with axis=gentle, 0 with axis=blunt)" in " ".join(summary(Report(sweep)).split())
    view, *_ = sweep_views(Report(sweep), out)
    assert view.tables()["differences.json"]["difference"] == [None]
    assert [view.tables()["differences.json"][side] for side in ("reference", "other")] == [[0], [1]]
    assert 'badge better"' not in render(Report(sweep))


def test_a_time_in_a_tools_arguments_makes_no_new_replicate(out):
    def stamped(seed):
        return talk("as ever", tools=[{"name": "journal_write", "arguments": {"at": seed}}])

    assert finding(two_arms(out, [stamped(seed) for seed in range(5)])).label == "inconclusive"
