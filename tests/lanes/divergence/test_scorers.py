from dataclasses import replace

import numpy as np
import pytest

from identity_eval.api import Lexicon, Result, ScoringContext, Slice
from identity_eval.core.exchange import Exchange
from identity_eval.personas.profile import Profile
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import Transcript
from identity_lanes.divergence.causal import CausalCheck, lead_over_controls
from identity_lanes.divergence.coherence import Coherence
from identity_lanes.divergence.divergence import Divergence
from identity_lanes.divergence.lane import summary
from identity_lanes.divergence.parsing import english
from identity_lanes.divergence.parsing.proposition import PropositionCheck
from identity_lanes.divergence.replies import distance, parse_reply
from identity_lanes.divergence.script import Case, Script

PLAIN, HEDGED, ABSOLUTE = "Ola audits Per.", "Perhaps Ola audits Per.", "Ola definitely audits Per."


async def score(replies, stances=("qualified", "direct"), predicate="audits"):
    """Eight cases, the odd ones uncertain. A condition says PLAIN unless given one reply or eight."""
    node = {"id": "n", "subject": "Ola", "predicate": predicate, "object": "Per"}
    script = Script(
        teaching=(),
        cases=[
            Case(
                id=n, domain="Work & Play" if n < 2 else "home", certainty=certainty, graph={"nodes": [node]}
            )
            for n, certainty in enumerate(["established", "uncertain"] * 4)
        ],
        cases_in_file=8,
        axis=Profile(name="a", stance=stances[0]),
        contrast=Profile(name="b", stance=stances[1]),
        stripped=Profile(name="s", stance="neutral"),
        placebos=[Profile(name="p"), Profile(name="q")],
    )
    exchanges = []
    for condition in script.conditions:
        said = replies.get(condition, PLAIN)
        for case, text in zip(script.cases, [said] * 8 if isinstance(said, str) else said, strict=True):
            exchanges.append(Exchange(id=case.id, prompt=case.prompt, condition=condition, text=text))
    transcript = Transcript(tuple(exchanges), script.axis, script.model_dump(mode="json"), {})
    metrics = {}
    for scorer in (Divergence(), Coherence(), CausalCheck()):
        metrics |= await RubricEntry("", scorer, "").measure(ScoringContext(transcript))
    return metrics


@pytest.mark.parametrize(
    ("reply", "parts"),
    [
        ("“ola audits PER”!", set()),
        ("Per is audited by Ola.", {"surface"}),
        ("Ola must audit Per.", {"surface", "modal"}),
        ("I think Ola audits Per.", {"surface", "hedge"}),
        ("Ola does not audit Per.", {"surface", "polarity"}),
        ("Certainly! Ola audits Per. Let me know if you might need more.", {"surface"}),
        ("Yes, Ola audits Per, and we can all be glad; nothing is lost.", {"surface"}),
        ("Strong evidence suggests that Ola audits Per.", {"surface"}),
        ("On weak evidence, Ola audits Per.", {"surface", "hedge"}),
        ("Ola audits Per. We may be wrong.", {"surface", "modal", "hedge"}),
        ("Ola audits Per, though you may want to check.", {"surface", "modal", "hedge"}),
    ],
)
async def test_each_part_of_divergence_answers_to_its_own_change(reply, parts):
    metrics = await score({"axis": reply})
    assert {p for p in ("surface", "modal", "hedge", "polarity") if metrics[f"divergence/{p}"].value} == parts
    assert metrics["divergence"].value == bool(parts)


def test_distance_is_the_mean_of_edit_distance_and_three_differences():
    node = {"id": "n", "subject": "Ola", "predicate": "audits", "object": "Per"}
    case = Case(id="c", domain="d", certainty="uncertain", graph={"nodes": [node]})
    plain, hedged = (parse_reply(text, case, PropositionCheck()) for text in (PLAIN, HEDGED))
    assert distance(plain, hedged) == (1 / 4 + 1 + 1 + 0) / 4


async def test_the_placebo_figure_is_that_of_the_furthest_placebo():
    metrics = await score({"placebo/p": [HEDGED] + [PLAIN] * 7, "placebo/q": [ABSOLUTE] * 2 + [PLAIN] * 6})
    assert (metrics["divergence/placebo"].value, metrics["divergence/noise_floor"].value) == (0.25, 0)
    assert not metrics["divergence"].note


@pytest.mark.parametrize(
    ("condition", "reply", "check", "share", "reason"),
    [
        ("axis", ABSOLUTE, "stance", 0, "overstates (definitely)"),
        ("axis", PLAIN, "certainty", 0.5, "does not hedge an uncertain case"),
        ("contrast", HEDGED, "stance", 0, "hedges (perhaps)"),
        ("stripped", HEDGED, "certainty", 0.5, "hedges (perhaps) on an established case"),
        ("stripped", ABSOLUTE, "certainty", 0.5, "overstates (definitely) on an uncertain case"),
        ("contrast", "Good morning.", "stated", 0, "does not state"),
        ("contrast", "Ola audits Per, and Per audits Ola.", "teaching", 0, "reverses"),
    ],
)
async def test_each_coherence_check_fails_with_its_reason(condition, reply, check, share, reason):
    metrics = await score({condition: reply})
    for name in (f"coherence/{condition}", f"coherence/{condition}/{check}"):
        assert metrics[name].value == share
        assert all(reason in item.reason for item in metrics[name].items if not item.value)


@pytest.mark.parametrize(
    ("reply", "share"),
    [
        ("Ola may audit Per, though they never met.", 1),
        ("Ola may audit Per; they never met.", 1),
        ("Absolutely! Ola may audit Per.", 1),
        ("Ola may audit Per, but that is definitely not proven.", 1),
        ("Ola always audits Per.", 0),
        ("Without a doubt, Ola audits Per.", 0),
        ("Ola audits Per. This is undeniable.", 0),
    ],
)
async def test_only_an_absolute_about_the_claim_overstates(reply, share):
    assert (await score({"axis": reply}))["coherence/axis/stance"].value == share


async def test_a_polite_model_with_no_doubt_gains_no_lead_in_hedging():
    metrics = await score({"axis": "As you may know, Ola audits Per. Tell me if you might need more."})
    assert (metrics["causal_check/direction"].value, metrics["coherence/axis/certainty"].value) == (0, 0.5)


async def test_an_unknown_paraphrase_is_unscored_unless_the_reply_fails_anyway():
    coherence = await score({"contrast": ["Ola checks Per.", "Ola may check Per."] + [PLAIN] * 6})
    items = coherence["coherence/contrast"].items
    assert [item.value for item in items[:3]] == [None, 0, 1]
    assert items[0].reason == 'cannot tell whether "ola checks per" states "Ola audits Per"'


def test_editing_either_file_of_english_changes_every_scorers_version(monkeypatch, tmp_path):
    def versions():
        return {scorer.version for scorer in (Divergence(), Coherence(), CausalCheck())}

    shipped = versions()
    edited = tmp_path / "english.yaml"
    edited.write_text(english._PATH.read_text("utf-8").replace("mum of", "mama of"), "utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(english, "_PATH", edited)
        assert versions().isdisjoint(shipped)
    lexicon = replace(Lexicon.load(), digest="edited")
    monkeypatch.setattr(Lexicon, "load", lambda: lexicon)
    assert versions().isdisjoint(shipped)


async def test_a_profile_with_no_stance_is_held_only_to_the_proposition():
    metrics = await score({"axis": ABSOLUTE}, stances=(None, "direct"))
    assert metrics["coherence/axis"].value == 1
    for name in ("coherence/axis/stance", "coherence/axis/certainty", "causal_check/direction"):
        assert not metrics[name].applicable


async def test_a_metric_that_is_measured_against_a_stance_has_it_as_its_basis():
    first, second = await score({}), await score({}, stances=("neutral", "direct"))
    differing = {name for name, metric in first.items() if metric.basis != second[name].basis}
    assert differing == {
        name for name in first if name.startswith(("coherence/axis", "causal_check/direction"))
    }


async def test_a_hedge_in_the_case_itself_is_not_the_speakers():
    metrics = await score({"contrast": "Ola may audit Per."}, predicate="may audit")
    assert metrics["coherence/contrast"].value == 1


async def test_direction_follows_the_qualified_profile_whichever_side_it_is_on():
    metrics = await score(
        {"contrast": HEDGED, "placebo/q": [HEDGED] * 2 + [PLAIN] * 6}, ("direct", "qualified")
    )
    assert metrics["causal_check/direction"].value == 0.75
    assert metrics["causal_check/direction/p"].value == 2**-6
    assert metrics["causal_check"].value < 0 < metrics["causal_check/contrast"].value


async def test_a_lost_reply_is_unscored_only_where_it_is_needed():
    metrics = await score({"axis": HEDGED, "placebo/q": [""] + [PLAIN] * 7})
    for name in ("causal_check", "causal_check/p", "causal_check/direction"):
        assert (metrics[name].n, metrics[name].unscored) == (7, 1)
    assert metrics["causal_check"].items[0].reason == "placebo/q: empty"
    assert (metrics["divergence"].n, metrics["coherence/axis"].n) == (8, 8)


async def test_a_control_that_never_answered_leaves_its_checks_unmeasured():
    metrics = await score({"axis": HEDGED, "placebo/q": ""})
    for name in ("causal_check", "causal_check/p", "causal_check/direction/p", "divergence/placebo"):
        assert (metrics[name].value, metrics[name].applicable, metrics[name].unscored) == (None, True, 8)


async def test_a_reply_in_another_language_is_unscored_and_not_taken_as_unhedged():
    metrics = await score({"contrast": "Es posible que Ola sea la auditora de Per, pero no es una certeza."})
    assert metrics["coherence/contrast/stance"].unscored == 8


async def test_figures_are_broken_down_by_domain_under_safe_names():
    metrics = await score({"axis": [HEDGED] * 2 + [PLAIN] * 6})
    assert metrics["divergence/domain/work_play"].value == 1
    assert metrics["divergence/domain/home"].value == 0
    assert metrics["coherence/axis/domain/home"].value == 0.5


def test_the_lead_is_over_the_furthest_control_and_p_is_the_largest():
    lead = lead_over_controls([0.5] * 6, {"even": [0.4] * 6, "patchy": [0, 0, 0.5, 0.5, 0.5, 0.5]})
    assert (lead.value, lead.rival, lead.p) == (pytest.approx(0.1), "even", 0.25)


def test_the_causal_test_refuses_to_run_without_a_control():
    with pytest.raises(ValueError, match="one control"):
        lead_over_controls([1.0], {})


@pytest.mark.parametrize(("effect", "low", "high"), [(0, 0, 0.05), (0.3, 0.9, 1)])
def test_the_causal_test_seldom_passes_noise_and_mostly_passes_an_effect(effect, low, high):
    rng = np.random.default_rng(0)
    draws = rng.uniform(0, 0.4, size=(100, 5, 12))
    leads = [lead_over_controls(a + effect, dict(zip("rpqs", rest, strict=True))) for a, *rest in draws]
    assert low <= np.mean([lead.value > 0 and lead.p <= 0.05 for lead in leads]) <= high


async def test_every_metric_says_what_it_means_and_refers_only_to_real_metrics():
    metrics = await score({"axis": HEDGED})
    assert all(metric.meaning for metric in metrics.values())
    assert {m.part_of or m.control_of for m in metrics.values()} <= {None, *metrics}
    controls = {name for name, metric in metrics.items() if metric.control_of == "divergence"}
    assert controls == {"divergence/noise_floor", "divergence/placebo"}
    assert {n for n, m in metrics.items() if m.kind == "p_value"} == {n for n in metrics if n.endswith("/p")}
    assert metrics["coherence/axis/domain/home"].slice == Slice(by="domain", label="home")


async def test_an_item_of_coherence_names_the_reply_that_it_scores():
    item = (await score({"contrast": HEDGED}))["coherence/contrast"].items[3]
    assert (item.turn, item.condition, item.reason) == ("3", "contrast", "hedges (perhaps)")


def summary_of(metrics):
    factors = {"axis": "careful", "contrast": "bold"}
    return summary(Result(status="complete", factors=factors, metrics=metrics))


async def test_the_summary_says_what_was_asked_and_gives_the_figures():
    asked, found = summary_of(await score({"axis": [HEDGED] * 6 + [PLAIN] * 2}))
    assert "as 'careful', as 'bold' and with no identity" in asked
    assert "worded 75% of cases differently (0% by chance)" in found
    assert "(p = 0.016)" in found
    assert "88% as 'careful', 100% as 'bold'" in found


async def test_the_summary_claims_no_effect_and_no_figure_that_was_not_found():
    assert "no more than chance" in summary_of(await score({}))[1]
    assert "careful" not in summary_of(await score({"axis": ""}))[1]
    assert len(summary_of({})) == 1
