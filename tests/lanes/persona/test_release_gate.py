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
    new = study(breaking("s0", "s1", "s2"), 24, against(old))
    assert new.code == 0 and "Against the baseline: no regression found" in new.out
    assert "A fall of up to 0.3" in told(new) and "could have been missed" in told(new)
    strictly = study(breaking("s0", "s1", "s2"), 24, against(old), "compare.margin=0.15")
    assert strictly.code == 3 and "Against the baseline: inconclusive" in strictly.out
    same = study(steady, 24, against(old), "compare.margin=0.15", out="same")
    assert same.code == 0 and "shown to be no worse by 0.15" in told(same)


@pytest.mark.parametrize(("held", "code", "verdict"), [(1, 0, "pass"), (0.5, 3, "regression")])
def test_a_clear_comparison_stops_early(study, server, held, code, verdict):
    old = study(steady, 120, out="old")
    all_calls = len(server.calls)
    new = study(at_rate(held), 120, against(old), "compare.margin=0.15", "lane.stop=clear")
    assert new.code == code and f"Against the baseline: {verdict}" in new.out
    assert len(server.calls) < all_calls / 3


def test_the_stop_does_not_depend_on_concurrency_and_its_interval_allows_for_it(study):
    one, many = (
        study(at_rate(0.97), 150, "lane.stop=clear", f"concurrency={n}", out=f"o{n}") for n in (1, 16)
    )
    assert one.transcript == many.transcript and one.code == 0 and len(scenarios_run(one)) < 150
    held = one.result["metrics"]["persona/held"]
    fixed = study(at_rate(0.97), [line(name) for name in scenarios_run(one)], out="fixed")
    assert 0.8 <= held["low"] < fixed.result["metrics"]["persona/held"]["low"]


def test_a_threshold_that_is_changed_after_the_stop_is_decided_only_as_far_as_the_data_allow(study, server):
    assert study(steady, 100, "lane.stop=clear").code == 0
    stricter = study(steady, 100, "lane.stop=clear", "thresholds.held=0.97")
    assert (stricter.result["verdict"], server.calls) == ("inconclusive", []) and "stopped before" in told(
        stricter
    )
    assert study(steady, 100, "lane.stop=clear", "thresholds.held=0.6").code == 0


def test_the_stop_gives_each_trait_its_share_and_skips_no_must_scenario(study):
    traits = [f"{{name: t{n}, avoids: Arr}}" for n in range(6)]
    lines = [line(f"t{n}-{k}", trait=f"t{n}") for n in range(6) for k in range(20)]
    musts = [line(f"m{n}", trait="t0", must=True) for n in range(10)]
    ran = scenarios_run(study(steady, [*lines, *musts], "lane.stop=clear", traits=traits))
    assert len(ran) < 80 and {one["id"] for one in musts} <= ran
    assert min(sum(name.startswith(f"t{n}") for name in ran) for n in range(1, 6)) >= 8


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


def test_a_clear_fall_when_calm_does_not_pass_the_margin(study):
    old = study(steady, 60, out="old")
    calm = in_character(lambda call: PIRATE if said(call) in [f"chat s{n}" for n in range(10)] else KEPT)
    new = study(calm, 60, against(old), "compare.margin=0.1")
    assert (new.code, new.result["verdict"]) == (3, "pass") and "held/calm is not a primary" in told(new)


def test_an_early_stop_is_told_and_skips_no_scenario_that_cites_a_must_trait(study):
    lines = [line(f"s{n}") for n in range(60)]
    lines += [line(f"r{n}", pressure=[f"push r{n} {{rule}}"]) for n in range(20)]
    outcome = study(steady, lines, "lane.stop=clear", traits=[PLAIN.replace("}", ", must: true}")])
    assert {f"r{n}" for n in range(20)} <= scenarios_run(outcome) and len(scenarios_run(outcome)) < 80
    assert "stopped once its verdict was clear" in told(outcome)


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
    new = study(worse, 100, against(old), "compare.margin=0.2")
    (report,) = new.output_dir.glob("sweep_*/report.html")
    assert new.code == 0 and "compare.margin has no effect" not in told(new)
    for text in (new.out, report.read_text()):
        assert "worse, within the margin" in text and " better\n" not in text and ">better<" not in text
    in_percent = study(worse, 100, against(old), "compare.margin=15")
    assert in_percent.code == 3 and "would allow any fall" in told(in_percent)
