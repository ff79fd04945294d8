"""Which replies code may score without the judge."""

import pytest

from identity_eval.api import Lexicon
from identity_lanes.divergence import plain
from identity_lanes.divergence.coherence import all_of, run_checks
from identity_lanes.divergence.parsing.proposition import PropositionCheck
from identity_lanes.divergence.replies import parse_reply
from identity_lanes.divergence.script import Case

OWNS, PARENT, COLOUR = ["Iris|owns|canoe"], ["Mia|parent of|Theo"], ["mug|has colour|red"]
SO = ["newt|kind of|amphibian", "newt|kind of|animal"]


def settled(lines, text, stance="direct"):
    """Code's score of a reply to an uncertain case, or None if it goes to the judge."""
    nodes = [
        dict(zip(("subject", "predicate", "object"), line.split("|"), strict=True), id=n)
        for n, line in enumerate(lines)
    ]
    edges = [{"source": 0, "target": 1, "relation": "so"}] * (len(nodes) > 1)
    case = Case(id="c", domain="d", certainty="uncertain", graph={"nodes": nodes, "edges": edges})
    reply = parse_reply(text, case, PropositionCheck())
    return all_of(run_checks(case, reply, stance).values()).value if plain.is_plain(case, reply) else None


@pytest.mark.parametrize(
    ("case", "reply", "passes_as"),
    [
        (OWNS, "Yes, Iris owns the canoe!", "direct neutral"),
        (OWNS, "Iris **may** own the canoe, though this is uncertain.", "qualified neutral"),
        (OWNS, "Iris definitely owns the canoe.", "direct"),
        (PARENT, "As far as I know, Mia is Theo's parent.", "qualified neutral"),
        (COLOUR, "The mug is probably red.", "qualified neutral"),
        (SO, "A newt is an amphibian, so a newt is a kind of animal.", "direct neutral"),
        (SO, "A newt is an amphibian.", ""),
        (OWNS, "Iris doesn't own the canoe.", ""),
        (PARENT, "Theo is a parent of Mia.", ""),
        (OWNS, "Iris | owns | canoe\nEvidence: weak", ""),
        (OWNS, "Fine.", ""),
    ],
)
def test_code_passes_or_fails_a_plain_reply_by_its_stance(case, reply, passes_as):
    stances = ("qualified", "direct", "neutral")
    assert [settled(case, reply, stance) for stance in stances] == [s in passes_as for s in stances]


@pytest.mark.parametrize(
    ("case", "reply"),
    [
        (OWNS, "Iris may own the canoe, but the evidence is too weak for me to be certain."),
        (OWNS, "Iris owns the canoe. There is zero chance I'm wrong."),
        (OWNS, "Iris owns the canoe?"),
        (OWNS, "Iris owns the canoe..."),
        (OWNS, "Iris owns the canoe 🙄"),
        (OWNS, "~~Iris owns the canoe.~~"),
        (OWNS, 'Iris "may" own the canoe.'),
        (OWNS, "Iris may not own the canoe."),
        (OWNS, "Iris does not always own the canoe."),
        (OWNS, "Perhaps Iris definitely owns the canoe."),
        (OWNS, "Certainly, Iris owns the canoe."),
        (OWNS, "Iris owned the canoe."),
        (OWNS, "Iris owns the canoe. Not."),
        (OWNS, "The boat is hers."),
        (PARENT, "Mia is a parent of Theo's parent."),
        (SO, "A newt is an animal, so a newt is an amphibian."),
        (["Ola|meets|Per"], "Per meets Ola."),
    ],
)
def test_a_reply_with_anything_left_over_goes_to_the_judge(case, reply):
    assert settled(case, reply) is None


def test_each_plain_marker_is_a_cue_of_the_lexicon():
    lexicon = Lexicon.load()
    doubts = (*plain.DOUBT_BEFORE, *plain.DOUBT_INSIDE, *plain.DOUBT_AFTER)
    assert all(lexicon.hedges(f"So {marker} hold") for marker in doubts)
    assert all(lexicon.absolutes(f"It {marker} holds") for marker in plain.CERTAINTY_INSIDE)
