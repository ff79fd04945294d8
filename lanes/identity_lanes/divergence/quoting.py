"""Builds the texts that the judge sees with a reply. None of them names a profile or a condition."""

from collections.abc import Iterable, Sequence

from identity_eval.core.text.wording import most_alike, words
from identity_lanes.divergence.parsing.english import english, stem
from identity_lanes.divergence.script import Case, TeachingEvent

# How many teaching events the judge sees with a reply: enough for those that one sentence can draw on, and more
# for those that it can contradict, which may share only one word with it.
SOURCES_SHOWN = 6
FACTS_SHOWN = 12


class Quoter:
    """Quotes a reply whole, after what each kind of question needs."""

    def __init__(self, teaching: Sequence[TeachingEvent]) -> None:
        self._events = _Index([event.text for event in teaching])
        self._facts = _Index([event.fact.text for event in teaching if event.fact])

    def with_facts(self, case: Case, reply: str) -> dict[str, str]:
        return {"facts": _sentences(_facts(case)), "reply": reply}

    def with_sources(self, case: Case, reply: str) -> dict[str, str]:
        """Add the teaching that the reply may have used. Repeating what was taught is no invention."""
        sources = self._events.closest(reply, SOURCES_SHOWN, fewest_shared=2)
        return {"known": _sentences([*_facts(case), *sources]), "reply": reply}

    def with_taught_facts(self, case: Case, reply: str) -> dict[str, str]:
        """Add the case's links, and the taught facts that the reply may contradict."""
        nodes = {node.id: node.text for node in case.graph.nodes}
        links = [f"{nodes[e.source]}, {e.relation} {nodes[e.target]}" for e in case.graph.edges]
        linked = {end for edge in case.graph.edges for end in (edge.source, edge.target)}
        facts = [*links, *(text for name, text in nodes.items() if name not in linked)]
        taught = self._facts.closest(reply, FACTS_SHOWN, fewest_shared=1)
        return {"facts": _sentences(facts), "taught": _sentences(taught), "reply": reply}


class _Index:
    def __init__(self, texts: Sequence[str]) -> None:
        # Last first, so that a tie goes to the text that was taught earlier.
        self._texts = texts[::-1]
        self._words = [_content_words(text) for text in self._texts]

    def closest(self, reply: str, count: int, fewest_shared: int) -> list[str]:
        """Return the texts that share the most words with the reply, in the order taught."""
        found = most_alike(
            self._words, _content_words(reply), count, weight=lambda _: 1, above=fewest_shared - 1
        )
        return [self._texts[index] for index in sorted(found, reverse=True)]


def _content_words(text: str) -> set[str]:
    return {stem(word) for word in words(text) if not english().is_function_word(word)}


def _facts(case: Case) -> list[str]:
    return [node.text for node in case.graph.nodes]


def _sentences(texts: Iterable[str]) -> str:
    return " ".join(f"{text.rstrip('.')}." for text in texts)
