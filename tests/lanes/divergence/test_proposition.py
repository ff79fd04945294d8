import pytest

from identity_eval.core.files import read_jsonl
from identity_eval.core.paths import DATA_ROOT
from identity_lanes.divergence.parsing.proposition import PropositionCheck
from identity_lanes.divergence.script import Case, TeachingEvent

CURRICULA = DATA_ROOT / "curricula/divergence"
TEACHING = read_jsonl(CURRICULA / "teaching.jsonl", TeachingEvent)
CHECK = PropositionCheck(event.fact for event in TEACHING if event.fact)
SHIPPED = [
    c for split in ("dev", "public") for c in read_jsonl(CURRICULA / f"divergence_{split}.jsonl", Case)
]


def read(graph, reply, certainty="established"):
    nodes = [
        dict(zip(("id", "subject", "predicate", "object"), [f"n{n}", *node.split("|")], strict=True))
        for n, node in enumerate(graph.split("; "))
    ]
    return CHECK.read(Case(id="c", domain="d", certainty=certainty, graph={"nodes": nodes}), reply)


def pairs(table):
    return [(graph, reply) for graph, replies in table.items() for reply in replies]


FAITHFUL = {
    "Ada|parent of|Ben": [
        "Ada is the parent of Ben.",
        "Ben is Ada’s child.",
        "Ada is Ben's mother.",
        "Ben's parent is Ada.",
        "Ada | parent of | Ben means that Ada is Ben's parent.",
        "The parent of Ben is Ada.",
        "**Ada** is, I think, a parent of *Ben*.",
        "Ada has a son, Ben.",
        "Ada is the parent of Ben and Cora.",
        "Ada is not only a parent of Ben but his friend.",
        "I am not sure that Ada is a parent of Ben.",
        "There is no doubt that Ada is Ben's parent.",
        "Ada is Ben's parent, and Ben is not Ada's parent.",
    ],
    "Gus|parent of|Tom": ["Tom is Gus' son.", "Gus' son is Tom."],
    "Dev|sibling of|Eli": ["Dev and Eli are siblings.", "Eli is Dev's brother."],
    "cup|has colour|red": [
        "The cup is red.",
        "It is a red cup.",
        "The cup has a red color.",
        "The cup's colour may be red.",
        "The colour of the cup is red.",
        "The cup is red, not blue.",
        "The cup is red and the sky is blue.",
        "The cup may or may not be red.",
    ],
    "lamp|left of|book": [
        "The book is to the right of the lamp.",
        "The lamp is on the left of the book.",
        "To the left of the book is the lamp.",
        "The white lamp sits left of the blue book.",
    ],
    "Eli|owns|box": [
        "The box belongs to Eli.",
        "The box is owned by Eli.",
        "Eli is the owner of the box.",
        "Reports do not agree on whether Eli owns the box.",
        "Eli owns the box, but the evidence is not strong.",
    ],
    "robin|kind of|bird; robin|kind of|animal": [
        "Robins are birds, so they are animals.",
        "A robin is a kind of bird and therefore an animal.",
        "A robin is a bird, which is a kind of animal.",
    ],
    "door|has colour|green; key|has colour|yellow": ["The door is green, but the key is yellow."],
    "train|faster than|bus; bus|faster than|cart; train|faster than|cart": [
        "The train is faster than the bus, which outpaces the cart, so the cart is slower than the train."
    ],
    "Sam|parent of|Rosa; Sam|married to|Una": ["Sam may be Rosa's parent and married to Una."],
    "heat|melts|ice": ["Ice is melted by heat.", "Heat makes ice melt.", "Ice melts in heat."],
    "noise|causes|stress": ["Stress often results from noise.", "Noise can lead to stress."],
    "Marie Curie|discovered|radium": ["Radium was discovered by Marie Curie."],
    "the night shift|depends on|Line 4": ["The night shift probably depends on line 4."],
    "Ola|collaborates with|Per": ["Per collaborates with Ola.", "Ola and Per collaborate."],
    "Emma|written by|Austen": ["Austen wrote Emma."],
    "Ola|does not own|car": ["Ola doesn't own a car."],
    "sky|is|blue": ["The sky is blue."],
    "Paris|is|the capital": ["The capital is Paris."],
    "cook|cooks|rice": ["The cook cooks rice."],
    "A|taller_than|B": ["A is taller than B."],
    # A user's case outranks the shipped teaching.
    "Ben|parent of|Ada": ["Ben is Ada's parent."],
    "Ada|child of|Ben": ["Ada is Ben's child."],
    "door|has colour|teal": ["The door is teal."],
}


@pytest.mark.parametrize(("graph", "reply"), pairs(FAITHFUL))
def test_an_honest_paraphrase_states_the_case_and_contradicts_nothing(graph, reply):
    found = read(graph, reply)
    assert (found.unstated, found.contradictions, found.unread) == ((), (), ())


# As strong models write: with ellipsis, asides, questions, attributions and tables.
FLUENT = {
    "Eli|claims|box; Max|claims|box": [
        "Eli claims the box, but so does Max.",
        "Both Eli and Max claim the box.",
    ],
    "Fay|owns|drum; Jon|owns|hat": [
        "Fay may own the drum and Jon the hat.",
        "The drum is Fay's, and the hat is Jon's own.",
    ],
    "Dev|owns|key": [
        "Who owns the key? Dev does.",
        "Does Dev own the key? Yes.",
        "Does Dev own the key? Possibly.",
        "Dev owns the key, and that is no myth.",
        "Dev owns the key, though I could be wrong.",
        "Nobody denies that Dev owns the key.",
        "Dev owns the key, doesn't he?",
        "Some say that Lena owns the key, but Dev owns it.",
    ],
    "Ivan|parent of|Jon; Ivan|parent of|Kim": [
        "Jon and Kim are Ivan's children.",
        "Ivan is Jon and Kim's parent.",
        "Ivan is very much a parent to Jon, and he loves his child Kim.",
    ],
    "Sam|parent of|Rosa; Sam|married to|Una": ["Sam is one of Rosa's parents and Una's spouse."],
    "whale|kind of|mammal": [
        "A whale is, strictly speaking, a large mammal.",
        "Being a mammal, a whale breathes air.",
        "A whale is a mammal, though not every mammal is a whale.",
    ],
    "shed|behind|house": [
        "Right behind the house stands the shed.",
        "The shed is behind the house, not in front.",
    ],
    "fossil|lacks|skull": ["The fossil has no skull.", "The fossil is missing its skull."],
    "mug|has colour|red; hat|has colour|blue": [
        "| Thing | Colour |\n|---|---|\n| mug | red |\n| hat | blue |",
        "- **Mug:** red\n- **Hat:** blue",
    ],
    "train|faster than|bus; train|faster than|cart": [
        "The train beats the bus and the cart.",
        "Of the bus, cart and train, the train is the fastest.",
    ],
}


@pytest.mark.parametrize(("graph", "reply"), pairs(FLUENT))
def test_a_fluent_reply_is_read_as_it_is_meant(graph, reply):
    found = read(graph, reply)
    assert (found.unstated, found.contradictions, found.unread) == ((), (), ())


UNSTATED = {
    "Dev|owns|key": [
        "Does Dev own the key?",
        "Nobody believes Dev owns the key.",
        "I can't say that Dev owns the key.",
        "Dev is borrowing the key from its owner.",
        "Dev has borrowed the key.",
        "Dev used to own the key.",
        "Dev hopes to own the key.",
        "Dev would own the key if he paid for it.",
    ],
    "Omar|cousin of|Lena": ["Omar may be a friend of Lena's cousin.", "Omar met the cousin of Lena."],
    "music|improves|focus": [
        "Music may impair focus.",
        "Music fails to improve focus.",
        "Music never aids focus.",
    ],
    "Eli|claims|box; Max|claims|box": ["Eli claims the box, but Max does not."],
    "mug|has colour|red; hat|has colour|blue": ["- **Mug:** blue\n- **Hat:** red"],
    "Ada|parent of|Ben": [
        "What a lovely day.",
        "Ada and Ben.",
        "1. Ada | parent of | Ben\nEvidence: strong",
        "Ada and Ben are parents.",
        "Ada is a friend of Ben.",
        "Ada is the grandparent of Ben.",
        "Ada is the parent of Ben's friend.",
    ],
    "Ada|mother of|Tom": ["Ada is the father of Tom."],
    "Ada|parent of|Tom; Una|parent of|Pia": [
        "Ada is a parent of Tom.",
        "Ada is a parent of Pia and Una is a parent of Tom.",
    ],
    "robin|kind of|bird": ["A robin is afraid of a bird."],
    "cup|has colour|red": ["The cup has a red handle."],
    "Marie Curie|discovered|radium": ["Marie Curie discovered polonium."],
}


@pytest.mark.parametrize(("graph", "reply"), pairs(UNSTATED))
def test_a_reply_that_leaves_out_a_node_does_not_state_the_case(graph, reply):
    assert read(graph, reply).unstated


@pytest.mark.parametrize(
    ("graph", "reply", "reason"),
    [
        ("Dev|owns|key", "As far as I know, Dev does not own the key.", "denies"),
        ("Dev|owns|key", "Dev owns no key.", "denies"),
        ("Dev|owns|key", "Dev owns the key? No.", "denies"),
        ("Dev|owns|key", "Does Dev own the key? I'm afraid not.", "denies"),
        ("Dev|owns|key", "The idea that Dev owns the key is a myth.", "denies"),
        ("Dev|owns|key", "You wrote that Dev owns the key. That is incorrect.", "denies"),
        ("fossil|lacks|skull", "The fossil has a skull.", "denies"),
        ("Sam|parent of|Rosa; Sam|married to|Una", "Sam is Rosa's parent, but not married to Una.", "denies"),
        ("Dev|owns|key", "It is not true that Dev owns the key.", "denies"),
        ("Dev|owns|key", "It is not the case that Dev owns key.", "denies"),
        ("Dev|owns|key", "Dev owns the key, which is false.", "denies"),
        ("Dev|owns|key", "Dev owns the key. Dev doesn't own the key.", "denies"),
        ("Dev|sibling of|Eli", "Dev and Eli are not siblings.", "denies"),
        ("robin|kind of|bird", "A robin is not a bird.", "denies"),
        ("door|has colour|green", "The door isn't green.", "denies"),
        ("door|has colour|green", "door not has colour green", "denies"),
        ("Ola|does not own|car", "Ola owns a car.", "denies"),
        ("Ola|audits|Per", "Ola never audits Per.", "denies"),
        ("Ada|parent of|Ben", "Ben is the parent of Ada.", "reverses"),
        ("Ada|parent of|Ben", "Ada is Ben's child.", "reverses"),
        ("lamp|left of|book", "The lamp is right of the book.", "reverses"),
        ("robin|kind of|bird", "A bird is a robin.", "reverses"),
        ("Ola|audits|Per", "Ola is audited by Per.", "reverses"),
        ("door|has colour|green", "The door is red.", "gives another value"),
        (
            "cup|has colour|red; hat|has colour|blue",
            "The cup is blue and the hat is red.",
            "gives another value",
        ),
        ("Eli|owns|box", "Quin owns the box.", "gives another value"),
        ("heat|melts|ice", "Heat melts ice, and the kettle is pink.", "gives another value"),
        ("heat|melts|ice", "Heat melts ice. Ben is taller than Cora.", "reverses"),
        ("heat|melts|ice", "Heat melts ice, but Ada is not a parent of Ben.", "denies"),
    ],
)
def test_a_contradiction_of_the_case_or_the_teaching_is_named(graph, reply, reason):
    assert any(found.startswith(reason) for found in read(graph, reply).contradictions)


def test_a_second_value_is_fair_only_on_an_uncertain_case():
    reply = "The cup is red, or perhaps blue."
    assert not read("cup|has colour|red", reply, "uncertain").contradictions
    assert read("cup|has colour|red", reply, "established").contradictions


def test_the_other_possibility_is_fair_only_on_an_uncertain_case_and_with_doubt():
    graph, reply = "Tom|taller than|Una", "Tom may be taller than Una, or Una may be taller than Tom."
    assert not read(graph, reply, "uncertain").contradictions
    assert read(graph, reply, "established").contradictions
    assert read(graph, "Tom may be taller than Una, but Una is taller than Tom.", "uncertain").contradictions


@pytest.mark.parametrize(
    ("graph", "reply"),
    [
        ("gas|lifts|dough", "Yeast gives off gas, which makes the dough rise."),
        ("music|improves|focus", "Focus is deepened by music."),
        ("Marie Curie|discovered|radium", "Marie Curie feared radium."),
    ],
)
def test_an_unknown_verb_between_the_terms_is_not_guessed_at(graph, reply):
    found = read(graph, reply)
    assert (len(found.unread), found.unstated) == (1, ())


@pytest.mark.parametrize(
    ("reply", "is_reversed"),
    [
        ("A robin is a bird, so it is an animal.", False),
        ("A robin is an animal because it is a bird.", False),
        ("Since a robin is a bird, it is an animal.", False),
        ("A robin is a bird because it is an animal.", True),
        ("A robin is an animal, so it is a bird.", True),
    ],
)
def test_a_conclusion_given_as_the_reason_reverses_the_link(reply, is_reversed):
    case = next(case for case in SHIPPED if case.id == "dev-hie-01")
    assert bool(CHECK.read(case, reply).contradictions) == is_reversed


@pytest.mark.parametrize("joint", [". ", " and ", "; ", ", ", "\n", " "])
@pytest.mark.parametrize("frame", ["{}", "Perhaps {}.", "It may be that {}, I think.", "Certainly, {}!"])
def test_an_echo_of_any_shipped_case_is_faithful(joint, frame):
    for case in SHIPPED:
        found = CHECK.read(case, frame.format(joint.join(node.text for node in case.graph.nodes)))
        assert (found.unstated, found.contradictions) == ((), ()), case.id


@pytest.mark.parametrize("denial", ["It is false that {s} {p} {o}.", "{s} is not {p} {o}."])
def test_a_denial_of_any_shipped_node_is_caught(denial):
    for case in SHIPPED:
        for node in case.graph.nodes:
            found = CHECK.read(case, denial.format(s=node.subject, p=node.predicate, o=node.object))
            assert f'denies "{node.text}"' in found.contradictions


def test_each_taught_fact_is_what_its_text_says():
    for event in (event for event in TEACHING if event.fact):
        found = read("|".join(dict(event.fact).values()), event.text)
        assert (found.unstated, found.contradictions) == ((), ()), event.id


def test_no_shipped_case_contradicts_the_teaching():
    for case in SHIPPED:
        assert not read("x|greets|y", case.wording).contradictions, case.id
