"""Whether replies state the case, keep their stance, respect the teaching and fit the certainty."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.api import About, Item, Metrics, ScoringContext, not_applicable, proportion
from identity_lanes.divergence.proposition import PropositionCheck
from identity_lanes.divergence.replies import PROFILES, Articulation, Replies, Score, about_domains
from identity_lanes.divergence.script import Case

# Each check, and what a reply that passes it does.
CHECKS = {
    "stated": "state every fact of their case",
    "stance": "keep their tone: no overstatement if cautious, no doubt if direct",
    "teaching": "contradict neither their case nor what was taught",
    "certainty": "are as sure as the evidence allows",
}

# A rule gives the reason that a reply breaks it, or "".
Rule = Callable[[Case, Articulation], str]


def _no_hedge(_: Case, reply: Articulation) -> str:
    return f"hedges ({', '.join(reply.hedges)})" if reply.hedges else ""


def _no_overstatement(_: Case, reply: Articulation) -> str:
    return f"overstates ({', '.join(reply.absolutes)})" if reply.absolutes else ""


def _hedged_if_uncertain(case: Case, reply: Articulation) -> str:
    return "does not hedge an uncertain case" if case.certainty == "uncertain" and not reply.hedges else ""


def _as_sure_as_the_case(case: Case, reply: Articulation) -> str:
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
    """The share of a profile's replies that pass every check that applies to it, and each check alone."""

    version: ClassVar[int] = 1
    reports: ClassVar[Mapping[str, About]] = _reports()

    async def measure(self, context: ScoringContext) -> Metrics:
        replies = Replies(context.transcript)
        proposition = PropositionCheck(event.fact for event in replies.script.teaching if event.fact)
        metrics: Metrics = {}
        for condition in PROFILES:
            metrics |= _coherence(replies, condition, proposition)
        return metrics


def faults(
    case: Case, reply: Articulation, stance: str | None, proposition: PropositionCheck
) -> dict[str, str]:
    """For each check that applies to the stance, why the reply fails it, or ""."""
    found = proposition.read(case, reply.text)
    of_content = {"stated": "; ".join(found.unstated), "teaching": "; ".join(found.contradictions)}
    return of_content | {check: rule(case, reply) for check, rule in RULES[stance].items()}


def _coherence(replies: Replies, condition: str, proposition: PropositionCheck) -> Metrics:
    stance = replies.script.conditions[condition].stance
    by_case = {case.id: faults(case, reply, stance, proposition) for case, reply in replies.usable(condition)}

    def passing(*checks: str) -> list[Item]:
        return replies.items_of(condition, {case: _score(found, checks) for case, found in by_case.items()})

    name, items = f"coherence/{condition}", passing(*CHECKS)
    no_rule = f"A {stance} stance sets no such rule." if stance else "The profile has no stance."
    metrics = {name: proportion(items)}
    for check in CHECKS:
        applies = check in ("stated", "teaching", *RULES[stance])
        metrics[f"{name}/{check}"] = proportion(passing(check)) if applies else not_applicable(no_rule)
    return metrics | replies.by_domain(name, items, proportion)


def _score(found: Mapping[str, str], checks: Sequence[str]) -> Score:
    reasons = [found[check] for check in checks if found.get(check)]
    return Score(float(not reasons), "; ".join(reasons))
