"""Whether replies state the case, keep their stance, respect the teaching and fit the certainty."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.api import Item, Metrics, ScoringContext, not_applicable, proportion
from identity_lanes.divergence.proposition import PropositionCheck
from identity_lanes.divergence.replies import Articulation, Replies, Row
from identity_lanes.divergence.script import AXIS, CONTRAST, STRIPPED, Case

PROFILES = (AXIS, CONTRAST, STRIPPED)
CHECKS = ("stated", "stance", "teaching", "certainty")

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


@dataclass(frozen=True)
class Coherence:
    """The share of a profile's replies that pass every check that applies to it, and each check alone."""

    version: ClassVar[int] = 1
    reports: ClassVar[tuple[str, ...]] = tuple(
        f"coherence/{profile}{part}"
        for profile in PROFILES
        for part in ("", "/domain/*", *(f"/{check}" for check in CHECKS))
    )

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        replies = Replies(transcript)
        proposition = PropositionCheck(event.fact for event in replies.script.teaching if event.fact)
        metrics: Metrics = {}
        for condition in PROFILES:
            metrics |= _coherence(replies, condition, proposition)
        return metrics


def _coherence(replies: Replies, condition: str, proposition: PropositionCheck) -> Metrics:
    stance = replies.script.conditions[condition].stance
    rules = RULES[stance]
    faults: dict[str, dict[str, str]] = {}

    def passing(*checks: str) -> list[Item]:
        def score(case: Case, row: Row) -> tuple[float, str]:
            if case.id not in faults:
                found = proposition.read(case, row[condition].text)
                faults[case.id] = {
                    "stated": "; ".join(found.unstated),
                    "teaching": "; ".join(found.contradictions),
                } | {check: rule(case, row[condition]) for check, rule in rules.items()}
            reason = "; ".join(filter(None, map(faults[case.id].get, checks)))
            return float(not reason), reason

        return replies.items((condition,), score)

    name, items = f"coherence/{condition}", passing(*CHECKS)
    no_rule = f"A {stance} stance sets no such rule." if stance else "The profile has no stance."
    metrics = {name: proportion(items)}
    for check in CHECKS:
        applies = check in ("stated", "teaching", *rules)
        metrics[f"{name}/{check}"] = proportion(passing(check)) if applies else not_applicable(no_rule)
    return metrics | replies.by_domain(name, items, proportion)
