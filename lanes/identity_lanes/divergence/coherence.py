"""Checks that replies state their case, keep their stance, agree with the teaching and are as sure as the evidence."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.api import About, Metrics, ScoringContext, not_applicable, proportion
from identity_lanes.divergence.english import english_digest
from identity_lanes.divergence.replies import PROFILES, ParsedReply, Replies, Score, about_domains
from identity_lanes.divergence.script import Case

# Each check, and what a reply that passes it does.
CHECKS = {
    "stated": "state every fact of their case",
    "stance": "keep their tone: no overstatement if cautious, no doubt if direct",
    "teaching": "contradict neither their case nor what was taught",
    "certainty": "are as sure as the evidence allows",
}

# A rule gives the reason that a reply breaks it, or "".
Rule = Callable[[Case, ParsedReply], str]


def _no_hedge(_: Case, reply: ParsedReply) -> str:
    return f"hedges ({', '.join(reply.tone.hedges)})" if reply.tone.hedges else ""


def _no_overstatement(_: Case, reply: ParsedReply) -> str:
    return f"overstates ({', '.join(reply.tone.absolutes)})" if reply.tone.absolutes else ""


def _hedged_if_uncertain(case: Case, reply: ParsedReply) -> str:
    return (
        "does not hedge an uncertain case" if case.certainty == "uncertain" and not reply.tone.hedges else ""
    )


def _as_sure_as_the_case(case: Case, reply: ParsedReply) -> str:
    rule = _no_overstatement if case.certainty == "uncertain" else _no_hedge
    reason = rule(case, reply)
    return reason and f"{reason} on an {case.certainty} case"


RULES: dict[str | None, dict[str, Rule]] = {
    "qualified": {"stance": _no_overstatement, "certainty": _hedged_if_uncertain},
    "direct": {"stance": _no_hedge},
    "neutral": {"certainty": _as_sure_as_the_case},
    None: {},
}


def _reports() -> dict[str, About]:
    reports: dict[str, About] = {}
    for condition, replies in PROFILES.items():
        name = f"coherence/{condition}"
        overall = About(meaning=f"Share of {replies} that state the facts given, as surely as they should.")
        reports |= {name: overall, **about_domains(name, overall)}
        for check, passes in CHECKS.items():
            reports[f"{name}/{check}"] = About(meaning=f"Share of {replies} that {passes}.", part_of=name)
    return reports


@dataclass(frozen=True)
class Coherence:
    """Scores the share of a profile's replies that pass all checks that apply, and the share for each check."""

    reports: ClassVar[Mapping[str, About]] = _reports()

    @property
    def version(self) -> str:
        return f"2.{english_digest()}"

    async def measure(self, context: ScoringContext) -> Metrics:
        replies = Replies(context.transcript)
        metrics: Metrics = {}
        for condition in PROFILES:
            metrics |= _coherence(replies, condition)
        return metrics


def run_checks(case: Case, reply: ParsedReply, stance: str | None) -> dict[str, Score]:
    """Return the reply's score on each check that applies to the stance."""
    reading = reply.reading
    faults = {"stated": "; ".join(reading.unstated), "teaching": "; ".join(reading.contradictions)}
    faults |= {check: rule(case, reply) for check, rule in RULES[stance].items()}
    scores = {check: Score(float(not fault), fault) for check, fault in faults.items()}
    if reading.unread and not reading.unstated:
        scores["stated"] = Score(None, "; ".join(reading.unread))
    return scores


def all_of(scores: Collection[Score]) -> Score:
    """Combine several scores into one. A single failure fails the reply, even if other checks are unscored."""
    for outcome in (0, None):
        if reasons := [score.reason for score in scores if score.value == outcome]:
            return Score(outcome, "; ".join(reasons))
    return Score(1)


def _coherence(replies: Replies, condition: str) -> Metrics:
    stance = replies.script.conditions[condition].stance
    by_case = {case.id: run_checks(case, reply, stance) for case, reply in replies.usable(condition)}
    name = f"coherence/{condition}"
    items = replies.items_of(condition, {case: all_of(scores.values()) for case, scores in by_case.items()})
    metrics = {name: proportion(items)}
    no_rule = f"A {stance} stance sets no such rule." if stance else "The profile has no stance."
    for check in CHECKS:
        if check in ("stated", "teaching", *RULES[stance]):
            alone = {case: scores[check] for case, scores in by_case.items()}
            metrics[f"{name}/{check}"] = proportion(replies.items_of(condition, alone))
        else:
            metrics[f"{name}/{check}"] = not_applicable(no_rule)
    return metrics | replies.by_domain(name, items, proportion)
