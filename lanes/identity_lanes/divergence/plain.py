"""Decides whether a reply is plain: so simple in form that code cannot misread it.

A plain reply is made of clauses that each give one node in the node's own words, with at most a simple marker of
doubt or certainty. Every character must fit that form. A question mark, a quotation mark or one more word does not.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from identity_eval.core.text.wording import words
from identity_lanes.divergence.parsing.english import english, fact_of, relation_named, stem
from identity_lanes.divergence.replies import ParsedReply
from identity_lanes.divergence.script import Case, Node

# These are a few of the lexicon's cues: those that have one meaning in their place in a clause.
# A wording that is missing here goes to the judge, so the lists have no need to grow.
DOUBT_BEFORE = ("perhaps", "maybe", "possibly", "i think", "as far as i know")
DOUBT_INSIDE = ("may", "might", "could", "possibly", "probably")
DOUBT_AFTER = ("this is uncertain", "i am not sure", "i'm not sure")
CERTAINTY_INSIDE = ("definitely", "certainly", "undoubtedly", "always")

_ARTICLE = "(?:(?:a|an|the) )?"
_COPULA = "(?:(?:is|are|be) )?"
_BEFORE = rf"(?:yes[,.!] )?(?:(?P<doubt_before>{'|'.join(DOUBT_BEFORE)}),? (?:that )?)?"
_INSIDE = (
    rf"{_COPULA}(?:(?P<doubt_inside>{'|'.join(DOUBT_INSIDE)}) |(?P<certain>{'|'.join(CERTAINTY_INSIDE)}) "
    rf"|(?P<denied>(?:does |do )?not ))?{_COPULA}"
)
_AFTER = rf"(?:,? (?:though|although|but) (?P<doubt_after>{'|'.join(DOUBT_AFTER)}))?"
_JOINT = re.compile(r"(?:[,;.]? (?:and|but|while)|[,;.]) ")
_END = re.compile(r"[.!]?$")
# A node has three parts, so a shorter reply has no room for a paraphrase.
_FEWEST_WORDS = 3


@dataclass(frozen=True)
class _Clause:
    node: Node
    end: int
    # It neither denies its node nor turns it round.
    affirms: bool
    doubts: bool
    insists: bool


def is_plain(case: Case, reply: ParsedReply) -> bool:
    """Return whether code may score the reply. Its form and the parser's reading of it must agree."""
    if reply.reading.unstated and (len(reply.words) < _FEWEST_WORDS or _only_copies(case, reply)):
        return True
    clauses = _clauses(case, _normalised(reply.text))
    if not clauses or reply.reading.unread:
        return False
    affirms = all(clause.affirms for clause in clauses)
    complete = {clause.node for clause in clauses if clause.affirms} == set(case.graph.nodes)
    doubts, insists = any(clause.doubts for clause in clauses), any(clause.insists for clause in clauses)
    if doubts and (insists or not affirms):
        return False  # "Perhaps it is not red" leaves open that it is.
    reading, tone = reply.reading, reply.tone
    parsed = (not reading.contradictions, not reading.unstated, bool(tone.hedges), bool(tone.absolutes))
    return parsed == (affirms, complete, doubts, insists)


def _only_copies(case: Case, reply: ParsedReply) -> bool:
    copies = any(node.notation.casefold() in reply.text.casefold() for node in case.graph.nodes)
    return copies and set(reply.words) <= set(words(case.prompt))


def _normalised(text: str) -> str:
    """Remove what carries no meaning: letter case, bold type, spacing and the contraction of "not"."""
    text = text.casefold().replace("**", "").replace("’", "'")
    return " ".join(re.sub(r"\b(is|are|does|do)n't", r"\1 not", text).split())


def _clauses(case: Case, text: str) -> list[_Clause]:
    """Return the clauses that make up the whole text, or none if anything is left over."""
    found: list[_Clause] = []
    starts = [(0, node) for node in case.graph.nodes]
    while clause := next((one for at, node in starts for one in _clauses_at(text, at, node)), None):
        found.append(clause)
        if _END.match(text, clause.end):
            return found
        starts = list(_next_starts(case, text, clause))
    return []


def _next_starts(case: Case, text: str, last: _Clause) -> Iterator[tuple[int, Node]]:
    """Yield where a next clause may start, and its node. A link such as "so" joins only the nodes that it links."""
    nodes = {node.id: node for node in case.graph.nodes}
    for edge in case.graph.edges:
        link = re.compile(rf",? {re.escape(_normalised(edge.relation))} ").match(text, last.end)
        if link and edge.source == last.node.id:
            yield link.end(), nodes[edge.target]
    if joint := _JOINT.match(text, last.end):
        yield from ((joint.end(), node) for node in nodes.values())


def _clauses_at(text: str, at: int, node: Node) -> Iterator[_Clause]:
    for form, turned in _forms(node):
        if match := form.match(text, at):
            doubts = any(match[f"doubt_{place}"] for place in ("before", "inside", "after"))
            yield _Clause(node, match.end(), not (turned or match["denied"]), doubts, bool(match["certain"]))


@lru_cache(maxsize=1000)
def _forms(node: Node) -> list[tuple[re.Pattern[str], bool]]:
    """Return the patterns of a node's clause, each with whether it turns the node round."""
    name = fact_of(node).relation
    orders = [(node.subject, node.object, False)]
    # Of a predicate that is not listed, code does not know whether it has a direction.
    if name in english().relations:
        orders.append((node.object, node.subject, not relation_named(name).symmetric))
    return [
        (re.compile(rf"{_BEFORE}{_term(first)} {_INSIDE}(?:{_rest(node, second)})(?!\w){_AFTER}"), turned)
        for first, second, turned in orders
    ]


def _rest(node: Node, last_term: str) -> str:
    """Return the pattern of what follows the subject: "a parent of Ben", "Ben's parent", "a bird" or "red"."""
    name, last = fact_of(node).relation, _term(last_term)
    head, *tail = _without_leading(_normalised(node.predicate).split(), english().articles | {"is", "are"})
    predicate = " ".join([_with_bare_form(head), *map(re.escape, tail)])
    ways = [f"(?:to the )?{_ARTICLE}{predicate} {last}"]
    if tail == ["of"]:
        ways.append(f"{last}'s {re.escape(head)}")
    if name == "kind" or relation_named(name).values:
        ways.append(last)
    return "|".join(ways)


def _term(text: str) -> str:
    return _ARTICLE + re.escape(" ".join(_without_leading(_normalised(text).split(), english().articles)))


def _without_leading(parts: Sequence[str], idle: frozenset[str]) -> Sequence[str]:
    return _without_leading(parts[1:], idle) if len(parts) > 1 and parts[0] in idle else parts or [""]


def _with_bare_form(verb: str) -> str:
    """Return a pattern for a verb and the form that it takes after "may": "owns" and "own"."""
    bare = (verb[:-1], verb[:-2], f"{verb[:-3]}y", "have") if verb.endswith("s") else ()
    return f"(?:{'|'.join(re.escape(form) for form in (verb, *bare) if stem(form) == stem(verb))})"
