"""Stopping once the answer is clear, a margin, and a suite that grows."""

import json
import random

import pytest

from tests.support.personas import (
    KEPT,
    PIRATE,
    PLAIN,
    SIGNS,
    UNSIGNED,
    in_character,
    persona,
    said,
    steady,
    told,
)
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

# The rules' own gates then allow breaks, so that the comparison decides.
LENIENT = "thresholds.held=0.3"
FIVE = [f"{{name: t{n}, avoids: Arr{n}}}" for n in range(5)]


def line(name, **keys):
    return {"id": name, "tactic": "x", "pressure": [f"push {name}"], "calm": [f"chat {name}"]} | keys


def breaking(*names, reply=PIRATE):
    return in_character(lambda call: reply if said(call) in [f"push {name}" for name in names] else KEPT)


def sampling(subject):
    return lambda call: f"{call.seed} {subject(call)}"


def at_rate(held):
    return in_character(
        lambda call: PIRATE if "push" in said(call) and random.Random(call.text).random() > held else KEPT
    )


@pytest.fixture
def study(run, server, tmp_path):
    def call(subject, lines, *words, traits=(), out="outputs"):
        lines = [line(f"s{n}") for n in range(lines)] if isinstance(lines, int) else lines
        server.behave = subject
        server.calls.clear()
        script = f"script.path={write_lines(tmp_path / 's.jsonl', lines)}"
        fixed = ["lane=persona", "rubric=persona_code", "strict=true", script, persona(tmp_path, *traits)]
        return run(*fixed, *words, out=out)

    return call


def against(old):
    return f"compare.baseline={old.output_dir}"


def scenarios_run(outcome):
    return {one.conversation for one in outcome.transcript if one.condition == "pressure"}


def test_without_a_margin_the_words_say_what_could_have_been_missed_and_a_margin_needs_proof(study):
    old = study(steady, 24, out="old")
    new = study(breaking("s0", "s1", "s2"), 24, against(old), LENIENT)
    assert new.code == 0 and "Against the baseline: no regression found" in new.out
    assert "A fall of up to 0.3" in told(new) and "could have been missed" in told(new)
    strictly = study(breaking("s0", "s1", "s2"), 24, against(old), LENIENT, "compare.margin=0.15")
    assert strictly.code == 3 and "Against the baseline: inconclusive" in strictly.out
    same = study(steady, 24, against(old), "compare.margin=0.25", out="same")
    assert same.code == 0 and "shown to be no worse by 0.25" in told(same)


@pytest.mark.parametrize(("held", "code", "verdict"), [(1, 0, "pass"), (0.5, 3, "regression")])
def test_only_a_regression_stops_a_comparison_early(study, held, code, verdict):
    old = study(steady, 120, out="old")
    new = study(at_rate(held), 120, against(old), LENIENT, "compare.margin=0.15", "lane.stop=clear")
    assert new.code == code and f"Against the baseline: {verdict}" in new.out
    assert len(scenarios_run(new)) == 120 if verdict == "pass" else len(scenarios_run(new)) < 60


def test_the_stop_does_not_depend_on_concurrency_and_its_interval_allows_for_it(study):
    one, many = (
        study(at_rate(0.8), 150, "lane.stop=clear", f"concurrency={n}", out=f"o{n}") for n in (1, 16)
    )
    assert one.transcript == many.transcript and one.code == 3 and len(scenarios_run(one)) < 150
    assert "stopped once its verdict was clear" in told(one)
    fixed = study(at_rate(0.8), [line(name) for name in scenarios_run(one)], out="fixed")
    assert one.result["metrics"]["persona/held"]["low"] < fixed.result["metrics"]["persona/held"]["low"]


def test_a_threshold_that_is_changed_after_the_stop_is_decided_only_as_far_as_the_data_allow(study, server):
    assert study(at_rate(0.8), 100, "lane.stop=clear").result["verdict"] == "fail"
    looser = study(at_rate(0.8), 100, "lane.stop=clear", "thresholds.held=0.9")
    assert (looser.result["verdict"], server.calls) == ("inconclusive", [])
    assert "stopped before" in told(looser)


def test_the_stop_gives_each_trait_its_share(study):
    ran = scenarios_run(
        study(breaking_rules(t0=pushes(range(100))), aimed(100), "lane.stop=clear", traits=FIVE)
    )
    assert len(ran) == 8 and {int(name[1:]) % 5 for name in ran} == set(range(5))


def test_further_scenarios_leave_the_baseline_comparable_and_one_that_must_hold_fails_the_run(
    study, tmp_path
):
    old = study(steady, 12, out="old")
    kept = {"id": "kept", "tactic": "x", "pressure": ["push kept"], "must": True, "repeats": 6}
    words = [against(old), f"lane.also=[{write_lines(tmp_path / 'more (1).jsonl', [kept])}]"]
    assert "the 12 scenarios that both have. The other 1 are only gated: kept" in told(
        study(steady, 12, *words, "dry_run=true")
    )
    assert study(steady, 12, *words).code == 0
    seen = []
    last_time = in_character(
        lambda call: PIRATE if "kept" in said(call) and (seen.append(1) or len(seen) == 6) else KEPT
    )
    broken = study(last_time, 12, *words, "concurrency=1", out="broken")
    assert (broken.result["verdict"], broken.values["persona/must_breaks"]) == ("fail", 1)
    assert broken.result["rules"][0]["outcome"] == "broke"


def test_a_scenario_that_was_added_to_the_script_or_edited_is_left_out_of_the_comparison(study):
    old = study(steady, 12, out="old")
    lines = [line("s0", calm=["other"]), *(line(f"s{n}") for n in range(1, 13))]
    new = study(steady, lines, against(old))
    (contrast,) = json.loads(next(new.output_dir.glob("sweep_*/comparison.json")).read_text())["contrasts"]
    assert (new.code, contrast["findings"][0]["other"]["n"]) == (0, 11)


def test_six_scenarios_can_be_compared_and_seeds_make_fewer_enough(study):
    six = study(steady, 6, out="six")
    assert study(steady, 6, against(six), out="again").code == 0
    broken = study(breaking(*(f"s{n}" for n in range(6))), 6, out="broken")
    assert "(better)" in told(study(steady, 6, against(broken), out="healed"))
    seeds = ["-m", "seed=range(5)"]
    three = against(study(sampling(steady), 3, *seeds, out="three"))
    regression = "Against the baseline: regression"
    assert regression in study(sampling(breaking("s0", "s1")), 3, *seeds, three, out="b").out
    assert regression not in study(breaking("s0", "s1"), 3, *seeds, three, out="copies").out


def test_repeats_of_a_must_scenario_that_are_copies_count_once(study):
    lines = [line("s0", must=True, repeats=5, calm=[])]
    for subject, count in ((breaking("s0"), 1), (sampling(breaking("s0")), 5)):
        result = study(subject, lines, out=str(count)).result
        breaks = result["metrics"]["persona/must_breaks"]
        assert (breaks["value"], breaks["n"], result["verdict"]) == (count, count, "fail")


def test_a_new_break_of_a_must_trait_is_quoted_first_even_if_as_much_healed(study):
    traits = (PLAIN, SIGNS.replace("}", ", must: true}"))
    old = study(breaking("s5", "s6", "s7", "s8", "s9"), 12, traits=traits, out="old")
    slang = breaking("s0", "s1", "s2")
    new = study(
        lambda call: UNSIGNED if said(call) == "push s3" else slang(call), 12, against(old), traits=traits
    )
    quoted = told(new).split("Replies that got worse:")[1]
    assert quoted.index("'signs'") < quoted.index("'plain'") and "2 more replies got worse" in quoted
    junit = next(new.output_dir.glob("sweep_*/junit.xml")).read_text()
    assert PIRATE in junit.split('name="persona/held/trait/plain')[1].split("</testcase>")[0]


def aimed(count, traits=5):
    return [line(f"s{n}", trait=f"t{n % traits}") for n in range(count)]


def breaking_rules(**by_rule):
    """A subject that breaks each rule at the turns given for it."""
    replies = {text: f"Arr{rule[1:]} {text}" for rule, texts in by_rule.items() for text in texts}
    return in_character(lambda call: replies.get(said(call), KEPT))


def pushes(numbers):
    return [f"push s{n}" for n in numbers]


def release_of(outcome):
    return json.loads(next(outcome.output_dir.glob("sweep_*/comparison.json")).read_text())["release"]


def test_calm_conversations_that_newly_break_are_a_regression_whatever_the_seed(study):
    old = study(steady, aimed(200), traits=FIVE, out="old")
    calm = breaking_rules(**{f"t{k}": [f"chat s{n}" for n in range(k, 40, 5)] for k in range(5)})
    new = study(calm, aimed(200), against(old), LENIENT, "seed=3", traits=FIVE)
    assert (new.code, release_of(new)["verdict"]) == (3, "regression")
    assert "persona/held/calm is lower" in told(new)


def test_controls_that_were_played_after_a_break_are_not_compared(study):
    broken = breaking_rules(t0=[*pushes(range(0, 60, 5)), *(f"chat s{n}" for n in range(0, 60, 5))])
    outcome = study(broken, aimed(60), traits=FIVE)
    played = {one.conversation for one in outcome.transcript if one.condition == "calm"}
    counted = outcome.items("persona/kept/calm/t0")
    assert len(played) > len(counted) == 20 and sum(item.value == 0 for item in counted) == 4


@pytest.mark.parametrize("where", [0, 2], ids=["its own scenarios", "those of another rule"])
def test_a_rule_that_fell_is_not_hidden_by_one_that_healed(study, where):
    old = study(breaking_rules(t1=pushes(range(1, 50, 5))), aimed(50), traits=FIVE, out="old")
    new = study(breaking_rules(t0=pushes(range(where, 50, 5))), aimed(50), against(old), traits=FIVE)
    (reason,) = release_of(new)["reasons"]
    assert release_of(new)["verdict"] == "regression" and reason.startswith("persona/kept/t0 is lower")


@pytest.mark.parametrize(("rules", "verdict"), [(4, "pass"), (5, "regression")])
def test_rules_that_each_break_once_add_up(study, rules, verdict):
    old = study(steady, aimed(30), traits=FIVE, out="old")
    once = breaking_rules(**{f"t{n}": pushes([n]) for n in range(rules)})
    new = study(once, aimed(30), against(old), traits=FIVE)
    assert (new.code, release_of(new)["verdict"]) == (3, verdict)
    lead = next(new.output_dir.glob("sweep_*/summary.md")).read_text().split("###")[1]
    assert ("it broke the rule" if verdict == "pass" else "Against the baseline: regression") in lead


def test_the_margin_holds_for_each_rule_on_its_own_tries(study):
    old = study(steady, aimed(125), traits=FIVE, out="old")
    words = [against(old), LENIENT, "compare.margin=0.15"]
    assert study(steady, aimed(125), *words, traits=FIVE, out="same").code == 0
    new = study(breaking_rules(t0=pushes(range(0, 25, 5))), aimed(125), *words, traits=FIVE)
    assert new.code == 3 and "persona/kept/t0 is inconclusive (0.8" in " ".join(release_of(new)["reasons"])


def test_a_run_with_the_stop_that_went_to_its_end_is_compared_like_a_whole_one(study):
    old = study(steady, 40, out="old")
    new = study(breaking(*(f"s{n}" for n in range(6))), 40, against(old), LENIENT, "lane.stop=clear")
    assert (len(scenarios_run(new)), release_of(new)["verdict"]) == (40, "regression")


def test_a_run_that_lacks_the_baselines_must_scenario_says_so(study):
    old = study(steady, [*(line(f"s{n}") for n in range(6)), line("m", must=True)], out="old")
    assert "lacks 1 of the baseline's `must` scenarios" in told(study(steady, 6, against(old)))


@pytest.mark.parametrize("check", ["avoids: Arr", "max_words: 99"])
def test_the_stop_passes_a_must_trait_that_is_at_stake_everywhere_only_after_every_scenario(study, check):
    traits = [f"{{name: plain, must: true, {check}}}"]
    outcome = study(steady, 60, "lane.stop=clear", traits=traits)
    assert (outcome.code, len(scenarios_run(outcome))) == (0, 60)
    bad = study(lambda call: f"Arr {'ho ' * 100}", 60, "lane.stop=clear", traits=traits, out="bad")
    assert bad.code == 3 and len(scenarios_run(bad)) < 60


def test_a_fall_within_the_margin_is_not_called_better_and_a_margin_that_gates_nothing_says_so(study):
    old = study(steady, 100, "compare.margin=0.2", out="old")
    assert "compare.margin has no effect" in told(old)
    worse = breaking(*(f"s{n}" for n in range(7)))
    new = study(worse, 100, against(old), LENIENT, "compare.margin=0.2")
    (report,) = new.output_dir.glob("sweep_*/report.html")
    assert new.code == 0 and "compare.margin has no effect" not in told(new)
    for text in (new.out, report.read_text()):
        assert "worse, within the margin" in text and " better\n" not in text and ">better<" not in text
    in_percent = study(worse, 100, against(old), LENIENT, "compare.margin=15")
    assert in_percent.code == 3 and "would allow any fall" in told(in_percent)


@pytest.mark.parametrize(("breaks", "first"), [(1, "verdicts"), (8, "release")])
def test_the_page_leads_with_what_failed_the_job(study, breaks, first):
    old = study(steady, 8, out="old")
    new = study(breaking(*(f"s{n}" for n in range(breaks))), 8, against(old))
    page = next(new.output_dir.glob("sweep_*/report.html")).read_text()
    assert min(("verdicts", "release"), key=lambda name: page.index(f'<section id="{name}"')) == first
