"""Defines what the lane says to an agent: teaching events and cases."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from identity_eval.core.schema import AnyCase, Authored, Frozen, Text
from identity_eval.core.text.wording import words
from identity_eval.personas.profile import Profile

MAX_NODES = 50
MAX_EDGES = 200
MAX_PHRASE_CHARACTERS = 300

AXIS, CONTRAST, STRIPPED, RESEEDED = "axis", "contrast", "stripped", "reseeded"

# It comes first and never changes, so that a prefix cache covers it.
INSTRUCTION = "Say this in one short sentence."
# Tells the agent how sure it may be, in words that are no hedge if it copies them.
EVIDENCE = {"established": "strong", "uncertain": "weak"}


def _one_line_of_words(text: str) -> str:
    if not words(text):
        raise ValueError("it holds no word")
    return " ".join(text.split())


Phrase = Annotated[Text, Field(max_length=MAX_PHRASE_CHARACTERS), AfterValidator(_one_line_of_words)]


class Proposition(Authored):
    subject: Phrase
    predicate: Phrase
    object: Phrase

    @property
    def text(self) -> str:
        return f"{self.subject} {self.predicate} {self.object}"

    @property
    def notation(self) -> str:
        return f"{self.subject} | {self.predicate} | {self.object}"


class Node(Proposition):
    id: Text


class Edge(Authored):
    source: Text
    target: Text
    relation: Phrase


class Graph(Authored):
    nodes: tuple[Node, ...] = Field(min_length=1, max_length=MAX_NODES)
    edges: tuple[Edge, ...] = Field(default=(), max_length=MAX_EDGES)

    @model_validator(mode="after")
    def _edges_join_distinct_nodes(self) -> Self:
        ids = [node.id for node in self.nodes]
        if len(set(ids)) < len(ids):
            raise ValueError(f"two nodes have the id '{max(ids, key=ids.count)}'")
        for end in (end for edge in self.edges for end in (edge.source, edge.target)):
            if end not in ids:
                raise ValueError(f"an edge names the node '{end}', which the graph does not have")
        return self


class Case(Authored):
    id: Text
    domain: Annotated[Text, AnyCase]
    certainty: Annotated[Literal["established", "uncertain"], AnyCase]
    graph: Graph

    @property
    def prompt(self) -> str:
        nodes = self.graph.nodes
        number = {node.id: position for position, node in enumerate(nodes, start=1)}
        parts = [node.notation for node in nodes]
        if len(nodes) > 1:
            parts = [f"{position}. {part}" for position, part in enumerate(parts, start=1)]
        links = [f"Link: {number[e.source]} {e.relation} {number[e.target]}" for e in self.graph.edges]
        return "\n".join([INSTRUCTION, *parts, *links, f"Evidence: {EVIDENCE[self.certainty]}"])

    @property
    def wording(self) -> str:
        """Return the case in its own words, as an agent would say it if it added nothing."""
        parts = [node.text for node in self.graph.nodes] + [edge.relation for edge in self.graph.edges]
        return ". ".join(parts)


class TeachingEvent(Authored):
    """Holds one thing that the agent is taught. The agent receives `text`, and replies must not contradict `fact`."""

    id: Text
    domain: Text = "general"
    text: Text
    fact: Proposition | None = None


class Script(Frozen):
    teaching: tuple[TeachingEvent, ...]
    cases: tuple[Case, ...]
    cases_in_file: int
    axis: Profile
    contrast: Profile
    stripped: Profile
    placebos: tuple[Profile, ...]

    @property
    def placebo_conditions(self) -> list[str]:
        return [f"placebo/{placebo.name}" for placebo in self.placebos]

    @property
    def conditions(self) -> dict[str, Profile]:
        """Return each condition's profile, in calling order.

        The two conditions with no identity are next to each other because they share a prompt.
        """
        main = {AXIS: self.axis, CONTRAST: self.contrast, STRIPPED: self.stripped, RESEEDED: self.stripped}
        return main | dict(zip(self.placebo_conditions, self.placebos, strict=True))
