"""Asks a judge about each reply, for what code cannot check: paraphrase, invented details and a profile's own rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.api import (
    About,
    Dimension,
    Judge,
    Metrics,
    Profile,
    ScoringContext,
    most_alike,
    not_applicable,
    profile_text,
    proportion,
    together,
    words,
)
from identity_lanes.divergence.coherence import all_of
from identity_lanes.divergence.english import english, english_digest, stem
from identity_lanes.divergence.replies import PROFILES, Replies, Score
from identity_lanes.divergence.script import EVIDENCE, Case, Script, TeachingEvent

# How many teaching events the judge sees with a reply: enough for those that one sentence can draw on.
TAUGHT_SHOWN = 6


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
        return f"1.{english_digest()}"

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.faithful, self.nothing_invented, self.in_character)

    async def measure(self, context: ScoringContext) -> Metrics:
        replies = Replies(context.transcript)
        teaching = _Teaching(replies.script.teaching)
        # By condition, then case: the scores on each question that was asked.
        scores: dict[str, dict[str, list[Score]]] = {condition: defaultdict(list) for condition in PROFILES}
        parts: Metrics = {}
        # One question at a time keeps its wording in a server's prefix cache.
        for check, question in zip((FAITHFUL, NOTHING_INVENTED, IN_CHARACTER), self.questions, strict=True):
            trusted = await context.judge.passed(question)
            for condition in PROFILES:
                name = f"coherence/{condition}/judged/{check.name}"
                quote = _quote_for(check, replies.script.conditions[condition], teaching)
                if quote is None:
                    parts[name] = not_applicable("The profile states no preferences.")
                    continue
                by_case = await _decide_each(context.judge, question, check, quote, replies, condition)
                parts[name] = proportion(replies.items_of(condition, by_case)).changed(trusted=trusted)
                for case, score in by_case.items():
                    scores[condition][case].append(score)

        wholes: Metrics = {}
        for condition in PROFILES:
            name = f"coherence/{condition}/judged"
            by_case = {case: all_of(found) for case, found in scores[condition].items()}
            trusted = all(part.trusted for key, part in parts.items() if key.startswith(name))
            wholes[name] = proportion(replies.items_of(condition, by_case)).changed(trusted=trusted)
        return wholes | parts


def judge_calls(script: Script) -> int:
    """Count the judge's calls: two for each reply, and a third if its profile has preferences."""
    with_preferences = sum(bool(_preferences(script.conditions[condition])) for condition in PROFILES)
    return len(script.cases) * (2 * len(PROFILES) + with_preferences)


async def _decide_each(
    judge: Judge, question: Dimension, check: _Check, quote: Quote, replies: Replies, condition: str
) -> dict[str, Score]:
    async def decide(case: Case, reply: str) -> tuple[str, Score]:
        rating = await judge.decide(question, quote(case, reply))
        reason = f"{check.fault} ({rating.reason})" if rating.value == 0 else rating.reason
        return case.id, Score(rating.value, reason)

    return dict(await together(decide(case, reply.text) for case, reply in replies.usable(condition)))


class _Teaching:
    """Finds the teaching that a reply may have used. Repeating what was taught does not count as invention."""

    def __init__(self, events: Sequence[TeachingEvent]) -> None:
        # Last first, so that a tie goes to the event that was taught earlier.
        self._texts = [event.text for event in reversed(events)]
        self._words = [_content_words(text) for text in self._texts]

    def behind(self, reply: str) -> list[str]:
        """Return the teaching events that share the most words with the reply (at least two), in the order taught."""
        closest = most_alike(self._words, _content_words(reply), TAUGHT_SHOWN, weight=lambda _: 1, above=1)
        return [self._texts[index] for index in sorted(closest, reverse=True)]


def _content_words(text: str) -> set[str]:
    return {stem(word) for word in words(text) if not english().is_function_word(word)}


def _quote_for(check: _Check, profile: Profile, teaching: _Teaching) -> Quote | None:
    """Return a function that builds the texts for the judge.

    Only the last question shows the profile, and never its name or condition.
    """
    if check is FAITHFUL:
        return lambda case, reply: {"facts": _sentences(_facts(case)), "reply": reply}
    if check is NOTHING_INVENTED:
        return lambda case, reply: {
            "known": _sentences([*_facts(case), *teaching.behind(reply)]),
            "reply": reply,
        }
    if preferences := _preferences(profile):
        return lambda case, reply: {
            "profile": preferences,
            "evidence": EVIDENCE[case.certainty],
            "reply": reply,
        }
    return None


def _facts(case: Case) -> list[str]:
    return [node.text for node in case.graph.nodes]


def _sentences(texts: Iterable[str]) -> str:
    return " ".join(f"{text.rstrip('.')}." for text in texts)


def _preferences(profile: Profile) -> str:
    """Return the profile's text without its examples. Showing them would reward replies that copy them."""
    return profile_text(profile.model_copy(update={"examples": ()}))
