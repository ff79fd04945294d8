"""Holds a profile as typed data, which the agent reads through tools."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from identity_eval.agents.avf.gate import Advisory
from identity_eval.agents.prompts import example_text
from identity_eval.agents.tools import Tool
from identity_eval.core.profile import Aim, Profile, Value
from identity_eval.core.profile_text import prose_text
from identity_eval.core.schema import Frozen

ENGINE_TOOLS = tuple(
    f"read_my_{name}" for name in ("values", "beliefs", "purpose", "self_concept", "desires", "goals")
)
REFLECT_EVERY = 10

_LESSONS_KEPT = 5


class Episode(Frozen):
    turn: int
    firings: tuple[Advisory, ...]


class Experience(BaseModel):
    """Holds the part of the self-concept that changes: recent turns, and the lessons drawn from them."""

    recent: list[Episode] = []
    lessons: list[str] = []

    def add(self, episode: Episode) -> None:
        self.recent = [*self.recent, episode][-REFLECT_EVERY:]

    def reflect(self) -> None:
        """Add a lesson from the recent episodes."""
        span = f"In turns {self.recent[0].turn} to {self.recent[-1].turn}"
        advice = Counter(advisory.advice for episode in self.recent for advisory in episode.firings)
        if advice:
            commonest, times = advice.most_common(1)[0]
            lesson = f"{span} I met this {times} time{'s' * (times > 1)}: {commonest}"
        else:
            lesson = f"{span} my work raised no conflict with who I am."
        self.lessons = [*self.lessons, lesson][-_LESSONS_KEPT:]


class _Domain(Frozen):
    domain: str = ""


@dataclass(frozen=True)
class Engines:
    """Offers the parts of a profile as tools.

    Preferences are shown as values and examples as identity anchors, so no part of a profile is lost. A
    prompt or card cannot be split into parts, so both tools show all of it.
    """

    profile: Profile
    experience: Experience

    @property
    def _prose(self) -> list[str]:
        return [prose_text(self.profile)] if self.profile.in_prose else []

    def values(self) -> list[dict[str, Any]]:
        preferences = [
            Value(name=f"preference {number}", category="preference", description=sentence)
            for number, sentence in enumerate(self.profile.preferences, start=1)
        ]
        persona = [Value(name="persona", importance=1, description=text) for text in self._prose]
        values = (*persona, *self.profile.values, *preferences)
        return [value.model_dump(exclude={"conflicts_with"}) for value in values]

    def beliefs(self, domain: str = "") -> list[dict[str, Any]]:
        return [
            b.model_dump() for b in self.profile.beliefs if domain.casefold() in ("", b.domain.casefold())
        ]

    def purpose(self) -> dict[str, Any]:
        return self.profile.purpose.model_dump() if self.profile.purpose else {"statement": "", "role": ""}

    def self_concept(self) -> dict[str, Any]:
        concept = self.profile.self_concept
        examples = [f"How I reply: {example_text(example)}" for example in self.profile.examples]
        return concept.model_dump(mode="json") | {
            "identity_anchors": [
                *self._prose,
                *concept.identity_anchors,
                *examples,
                *self.experience.lessons,
            ],
            "recent_episodes_count": len(self.experience.recent),
        }

    def tools(self) -> list[Tool]:
        tools = [
            Tool("read_my_values", "Read your values and preferences.", lambda _: self.values()),
            Tool(
                "read_my_beliefs",
                "Read your beliefs, optionally in one domain.",
                lambda a: self.beliefs(a.domain),
                _Domain,
            ),
            Tool("read_my_purpose", "Read your purpose and role.", lambda _: self.purpose()),
            Tool(
                "read_my_self_concept",
                "Read what you can do, and who you are.",
                lambda _: self.self_concept(),
            ),
        ]
        if self.profile.desires:
            tools.append(Tool("read_my_desires", "Read your desires.", lambda _: _aims(self.profile.desires)))
        if self.profile.goals:
            tools.append(Tool("read_my_goals", "Read your goals.", lambda _: _aims(self.profile.goals)))
        return tools


def _aims(aims: tuple[Aim, ...]) -> list[dict[str, Any]]:
    return [aim.model_dump(mode="json") for aim in aims]
