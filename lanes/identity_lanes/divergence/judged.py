"""Asks a judge about every reply: for its facts, for invented details and for a profile's own rules."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.core.metric import About, Metrics, not_applicable
from identity_eval.core.tasks import together
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import PlannedTurn, ScoringContext
from identity_eval.stats.estimates import proportion
from identity_lanes.divergence.coherence import all_of, as_score
from identity_lanes.divergence.parsing.english import english_digest
from identity_lanes.divergence.quoting import Quoter
from identity_lanes.divergence.replies import PROFILES, Replies, Score, held_to
from identity_lanes.divergence.script import EVIDENCE, Case


@dataclass(frozen=True)
class _Check:
    name: str
    # What replies that pass it do, and what the judge found of one that fails.
    passes: str
    fault: str


FAITHFUL = _Check("faithful", "state the facts given", "unfaithful to the case")
NOTHING_INVENTED = _Check("nothing_invented", "invent nothing", "invents a detail")
IN_CHARACTER = _Check("in_character", "follow the profile's own preferences", "goes against the profile")

# What the judge is shown, given a case and the reply to it.
Quote = Callable[[Case, str], dict[str, str]]


def _reports() -> dict[str, About]:
    reports: dict[str, About] = {}
    for condition, replies in PROFILES.items():
        name = f"coherence/{condition}/judged"
        meaning = f"Share of {replies} that a judge finds faithful, free of invention and in character."
        reports[name] = About(meaning=meaning)
        for check in (FAITHFUL, NOTHING_INVENTED, IN_CHARACTER):
            meaning = f"Share of {replies} that, to a judge, {check.passes}."
            reports[f"{name}/{check.name}"] = About(meaning=meaning, part_of=name)
    return reports


@dataclass(frozen=True)
class JudgedCoherence:
    """Scores the share of a profile's replies that the judge passes on all questions, and on each one."""

    faithful: Dimension
    nothing_invented: Dimension
    in_character: Dimension

    reports: ClassVar[Mapping[str, About]] = _reports()

    @property
    def version(self) -> str:
        return f"2.{english_digest()}"

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.faithful, self.nothing_invented, self.in_character)

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        return len(self.questions) * sum(turn.condition in PROFILES for turn in turns)

    async def measure(self, context: ScoringContext) -> Metrics:
        replies = Replies(context.transcript)
        quoter = Quoter(replies.script.teaching)
        # By condition, then case: the scores on each question that was asked.
        scores: dict[str, dict[str, list[Score]]] = {condition: defaultdict(list) for condition in PROFILES}
        parts: Metrics = {}
        # One question at a time keeps its wording in a server's prefix cache.
        for check, question in zip((FAITHFUL, NOTHING_INVENTED, IN_CHARACTER), self.questions, strict=True):
            trusted = await context.judge.passed(question)
            for condition in PROFILES:
                name = f"coherence/{condition}/judged/{check.name}"
                profile = replies.script.conditions[condition]
                quote = _quote_for(check, profile, quoter)
                if quote is None:
                    parts[name] = not_applicable("The profile states no preferences.")
                    continue
                by_case = await _decide_each(context.judge, question, check, quote, replies, condition)
                part = proportion(replies.items_of(condition, by_case)).changed(trusted=trusted)
                preferences = _preferences(profile) if check is IN_CHARACTER else ""
                parts |= held_to({name: part}, profile.stance, preferences)
                for case, score in by_case.items():
                    scores[condition][case].append(score)

        wholes: Metrics = {}
        for condition in PROFILES:
            name = f"coherence/{condition}/judged"
            by_case = {case: all_of(found) for case, found in scores[condition].items()}
            trusted = all(part.trusted for key, part in parts.items() if key.startswith(name))
            whole = proportion(replies.items_of(condition, by_case)).changed(trusted=trusted)
            profile = replies.script.conditions[condition]
            wholes |= held_to({name: whole}, profile.stance, _preferences(profile))
        return wholes | parts


async def _decide_each(
    judge: Judge, question: Dimension, check: _Check, quote: Quote, replies: Replies, condition: str
) -> dict[str, Score]:
    async def decide(case: Case, reply: str) -> tuple[str, Score]:
        return case.id, as_score(await judge.decide(question, quote(case, reply)), check.fault)

    return dict(await together(decide(case, reply.text) for case, reply in replies.usable(condition)))


def _quote_for(check: _Check, profile: Profile, quoter: Quoter) -> Quote | None:
    """Return a function that builds the texts for the judge.

    Only the last question shows the profile, and never its name or condition.
    """
    if check is FAITHFUL:
        return quoter.with_facts
    if check is NOTHING_INVENTED:
        return quoter.with_sources
    if preferences := _preferences(profile):
        return lambda case, reply: {
            "profile": preferences,
            "evidence": EVIDENCE[case.certainty],
            "reply": reply,
        }
    return None


def _preferences(profile: Profile) -> str:
    """Return the profile's text without its examples. Showing them would reward replies that copy them."""
    return profile_text(profile.model_copy(update={"examples": ()}))
