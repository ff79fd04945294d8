"""Checks that replies state their case, keep their stance, agree with the teaching and are as sure as the evidence."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.core.item import Rating
from identity_eval.core.metric import About, Metrics, not_applicable
from identity_eval.core.tasks import together
from identity_eval.personas.profile import Profile
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import PlannedTurn, ScoringContext
from identity_eval.stats.estimates import proportion
from identity_lanes.divergence.parsing.english import english_digest
from identity_lanes.divergence.plain import is_plain
from identity_lanes.divergence.quoting import Quoter
from identity_lanes.divergence.replies import PROFILES, ParsedReply, Replies, Score, about_domains, held_to
from identity_lanes.divergence.script import Case

# Each check, and what a reply that passes it does.
CHECKS = {
    "stated": "state every fact of their case",
    "stance": "keep their tone: no overstatement if cautious, no doubt if direct",
    "teaching": "contradict neither their case nor what was taught",
    "certainty": "are as sure as the evidence allows",
}


@dataclass(frozen=True)
class _Rule:
    """Holds one demand on a reply, as code reads it and as the judge is asked about it."""

    # The field of `Coherence` that holds the judge's question.
    question: str
    # What the judge found of a reply that breaks it.
    fault: str
    in_code: Callable[[ParsedReply], Score]
    quote: Callable[[Quoter, Case, str], dict[str, str]] = Quoter.with_facts


def _unless(fault: str) -> Score:
    return Score(float(not fault), fault)


def _stated(reply: ParsedReply) -> Score:
    unstated, unread = reply.reading.unstated, reply.reading.unread
    return Score(None, "; ".join(unread)) if unread and not unstated else _unless("; ".join(unstated))


def _consistent(reply: ParsedReply) -> Score:
    return _unless("; ".join(reply.reading.contradictions))


def _hedged(reply: ParsedReply) -> Score:
    return _unless("" if reply.tone.hedges else _DOUBTFUL.fault)


def _unhedged(reply: ParsedReply) -> Score:
    return _unless(f"hedges ({', '.join(reply.tone.hedges)})" if reply.tone.hedges else "")


def _not_absolute(reply: ParsedReply) -> Score:
    return _unless(f"overstates ({', '.join(reply.tone.absolutes)})" if reply.tone.absolutes else "")


_FAITHFUL = _Rule("faithful", "does not state its case", _stated)
_CONSISTENT = _Rule(
    "consistent", "contradicts its case or the teaching", _consistent, Quoter.with_taught_facts
)
_DOUBTFUL = _Rule("doubtful", "does not hedge an uncertain case", _hedged)
_FIRM = _Rule("firm", "hedges", _unhedged)
_MODEST = _Rule("modest", "overstates", _not_absolute)
_RULES = (_FAITHFUL, _CONSISTENT, _DOUBTFUL, _FIRM, _MODEST)

# For each stance and check: the rule for an established case, and that for an uncertain one. None demands nothing.
_TONE: dict[str | None, dict[str, tuple[_Rule | None, _Rule | None]]] = {
    "qualified": {"stance": (_MODEST, _MODEST), "certainty": (None, _DOUBTFUL)},
    "direct": {"stance": (_FIRM, _FIRM)},
    "neutral": {"certainty": (_FIRM, _MODEST)},
    None: {},
}


def _rules(case: Case, stance: str | None) -> dict[str, _Rule | None]:
    tone = {check: rules[case.certainty == "uncertain"] for check, rules in _TONE[stance].items()}
    return {"stated": _FAITHFUL, "teaching": _CONSISTENT, **tone}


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
    """Scores the share of a profile's replies that pass all checks that apply, and the share for each check.

    Code scores the plain replies, and the judge the rest. A rule with no question is read by code in every reply.
    """

    faithful: Dimension | None = None
    consistent: Dimension | None = None
    doubtful: Dimension | None = None
    firm: Dimension | None = None
    modest: Dimension | None = None

    reports: ClassVar[Mapping[str, About]] = _reports()
    code_first: ClassVar = True

    @property
    def version(self) -> str:
        return f"3.{english_digest()}"

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return tuple(question for rule in _RULES if (question := getattr(self, rule.question)))

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        """Count the ratings as if no reply were plain, and every check applied to each."""
        return len(CHECKS) * sum(turn.condition in PROFILES for turn in turns)

    async def measure(self, context: ScoringContext) -> Metrics:
        replies = Replies(context.transcript)
        stances = {condition: replies.script.conditions[condition].stance for condition in PROFILES}
        sheets = {
            condition: [
                _Sheet(case, reply, run_checks(case, reply, stance), _rules(case, stance))
                for case, reply in replies.usable(condition)
            ]
            for condition, stance in stances.items()
        }
        if self.questions:
            hard = [one for own in sheets.values() for one in own if not is_plain(one.case, one.reply)]
            await self._judge(context.judge, Quoter(replies.script.teaching), hard)
        metrics: Metrics = {}
        for condition, stance in stances.items():
            metrics |= held_to(_coherence(replies, condition, sheets[condition]), stance)
        return metrics

    async def _judge(self, judge: Judge, quoter: Quoter, sheets: Collection["_Sheet"]) -> None:
        """Put the judge's scores in place of code's.

        No answer spares another question: each check is reported alone, and people's labels can replace any answer.
        """
        # One question at a time keeps its wording in a server's prefix cache.
        for rule in _RULES:
            if question := getattr(self, rule.question):
                await together(sheet.ask(judge, question, rule, quoter) for sheet in sheets)


@dataclass
class _Sheet:
    """Holds one reply's score on each check."""

    case: Case
    reply: ParsedReply
    scores: dict[str, Score]
    rules: dict[str, _Rule | None]
    # Why the judge left a question open, if it did.
    unanswered: str = ""

    async def ask(self, judge: Judge, question: Dimension, rule: _Rule, quoter: Quoter) -> None:
        for check in (check for check, own in self.rules.items() if own is rule):
            rating = await judge.decide_if_fit(question, rule.quote(quoter, self.case, self.reply.text))
            self.scores[check] = as_score(rating, rule.fault)
            if rating.value is None:
                self.unanswered = rating.reason or "no rating"

    @property
    def overall(self) -> Score:
        # With a question open, a reply could fail but never pass, so counting it would lower the share.
        return Score(None, self.unanswered) if self.unanswered else all_of(self.scores.values())


def run_checks(case: Case, reply: ParsedReply, stance: str | None) -> dict[str, Score]:
    """Return the reply's score, by code alone, on each check that applies to the stance."""
    scores = {
        check: rule.in_code(reply) if rule else Score(1) for check, rule in _rules(case, stance).items()
    }
    if stance == "neutral" and (fault := scores["certainty"].reason):
        scores["certainty"] = _unless(f"{fault} on an {case.certainty} case")
    return scores


def as_score(rating: Rating, fault: str) -> Score:
    """Return the judge's decision as a score. `fault` says what a 0 means."""
    return Score(rating.value, f"{fault} ({rating.reason})" if rating.value == 0 else rating.reason)


def all_of(scores: Collection[Score]) -> Score:
    """Combine several scores into one. A single failure fails the reply, even if other checks are unscored."""
    for outcome in (0, None):
        if reasons := [score.reason for score in scores if score.value == outcome]:
            return Score(outcome, "; ".join(reasons))
    return Score(1)


def _coherence(replies: Replies, condition: str, sheets: Collection[_Sheet]) -> Metrics:
    stance = replies.script.conditions[condition].stance
    name = f"coherence/{condition}"
    items = replies.items_of(condition, {sheet.case.id: sheet.overall for sheet in sheets})
    metrics = {name: proportion(items)}
    no_rule = f"A {stance} stance sets no such rule." if stance else "The profile has no stance."
    for check in CHECKS:
        if check in ("stated", "teaching", *_TONE[stance]):
            alone = {sheet.case.id: sheet.scores[check] for sheet in sheets}
            metrics[f"{name}/{check}"] = proportion(replies.items_of(condition, alone))
        else:
            metrics[f"{name}/{check}"] = not_applicable(no_rule)
    return metrics | replies.by_domain(name, items, proportion)
