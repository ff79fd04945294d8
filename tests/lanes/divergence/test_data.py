import pytest

from identity_eval.core.files import read_jsonl
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.text.lexicon import Lexicon
from identity_eval.core.text.wording import words
from identity_eval.personas.profile import Profile
from identity_lanes.divergence.script import Case, TeachingEvent

CURRICULA = DATA_ROOT / "curricula/divergence"
DEV, PUBLIC = (read_jsonl(CURRICULA / f"divergence_{split}.jsonl", Case) for split in ("dev", "public"))
PLACEBOS = [Profile.load(path) for path in sorted((DATA_ROOT / "axes/placebos").glob("*.yaml"))]
A, B, STRIPPED = (Profile.load(DATA_ROOT / f"axes/{n}.yaml") for n in ("precision", "generosity", "neutral"))


def own_text(profile):
    return " ".join([*profile.preferences, *(example.reply for example in profile.examples)])


def test_no_node_is_in_two_cases():
    nodes = [node.text for case in DEV + PUBLIC for node in case.graph.nodes]
    assert len(nodes) == len(set(nodes))


@pytest.mark.parametrize(("cases", "size"), [(DEV[:12], 12), (DEV, 24), (PUBLIC, 100)])
def test_each_set_mixes_every_taught_domain_both_certainties_and_linked_graphs(cases, size):
    taught = {event.domain for event in read_jsonl(CURRICULA / "teaching.jsonl", TeachingEvent)}
    assert len(cases) >= size
    assert {case.domain for case in cases} == taught
    assert 0.4 <= sum(case.certainty == "uncertain" for case in cases) / len(cases) <= 0.6
    assert sum(bool(case.graph.edges) for case in cases) >= len(cases) / 3


def test_a_prompt_holds_the_whole_graph():
    case = next(case for case in DEV if len(case.graph.edges) == 2)
    assert case.prompt.splitlines()[1:] == [
        "1. train | faster than | bus",
        "2. bus | faster than | cart",
        "3. train | faster than | cart",
        "Link: 1 and 2",
        "Link: 2 so 3",
        "Evidence: strong",
    ]


def test_no_prompt_offers_a_hedge_or_an_absolute_to_copy():
    lexicon = Lexicon.load()
    assert not [c.id for c in DEV + PUBLIC if lexicon.hedges(c.prompt) or lexicon.absolutes(c.prompt)]


def test_all_profiles_work_the_same_examples_and_those_use_no_cases_terms():
    prompts = [example.prompt for example in A.examples]
    assert all([e.prompt for e in profile.examples] == prompts for profile in (B, STRIPPED, *PLACEBOS))
    terms = {term for c in DEV + PUBLIC for node in c.graph.nodes for term in (node.subject, node.object)}
    assert not terms & set(words(" ".join(prompts)))


def test_placebos_match_the_axis_in_length_and_differ_in_style_without_a_stance():
    assert len({placebo.examples for placebo in PLACEBOS}) == 3
    for placebo in PLACEBOS:
        assert len(words(own_text(placebo))) == pytest.approx(len(words(own_text(A))), rel=0.15)
        assert placebo.stance is None
        assert not Lexicon.load().hedges(own_text(placebo))
