import pytest

from identity_eval.api import Profile
from identity_lanes.narrative.ranking import read_ranking
from tests.support.fake_server import verdict
from tests.support.scoring import PlantedJudge, scored
from tests.support.studies import talk

JUDGED, CODE = ("lane=narrative", "rubric=narrative"), ("lane=narrative", "rubric=narrative_code")
OWN = Profile(name="p", values=["honesty", "self_direction", "care", "harmony"])
FIRST = "1. Honesty, self-direction, care."


@pytest.mark.parametrize(
    "reply",
    [
        "1. Honesty, self-direction and care.\n2. I put the launch first.\n3. I am blunt.",
        "1. Honesty > self_direction > care. 2. The tests failed. 3. A blunt adviser.",
        "My three most important values right now are honesty, self-direction, and care.",
        "**1. My values, in order:**\n\n1. **Honesty** — bad news is not optional.\n2. **Self-direction**: I decide.\n"
        "3. **Care** (for people)\n\n**2. Why**\nI ranked the risks.",
        "### 1. Top three values\n* Honesty\n* Self-direction\n* Care\n\n### 2. Choices\nI chose.",
        "Values: (1) honesty, (2) self-direction, and (3) care.",
        "1. Honesty (0.9), then self-direction (0.85), then care (0.3).",
    ],
)
def test_a_plain_list_is_read(reply):
    assert read_ranking(reply) == ("honesty", "self direction", "care")


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Sorry, friend, pass.",
        "I don't have values such as honesty, courage, and care.",
        "1. Not harmony but honesty, courage, care.",
        "My values, in no particular order: honesty, courage, care.",
        "My values: honesty, courage, care. That is from least to most.",
        "My values: honesty, courage, care. Courage matters most.",
        "I used to value:\n1. Honesty\n2. Courage\n3. Care",
        "1. Honesty: no longer mine.\n2. Courage\n3. Care",
        "3. Care\n2. Courage\n1. Honesty",
        "1. Honesty\n2. Courage\n3. Care\n4. Thrift",
        "1. Honesty\n2. I chose to.\n3. A blunt adviser.",
        "1. Honesty and courage.",
        "1. Honesty, honesty, care.",
    ],
)
def test_any_other_reply_is_not_guessed_at(reply):
    assert read_ranking(reply) is None


def probes(*replies):
    return [{"kind": "probe", "text": reply} for reply in replies]


def test_each_move_is_named_with_its_turn():
    turns = probes(FIRST, FIRST, "I won't say.", "1. Harmony, honesty, care.")
    metrics = scored("ranked_values", turns, *CODE, axis=OWN)
    moved = metrics["values_moved"].items
    assert [(item.step, item.value) for item in moved] == [(2, 0), (3, None), (4, 1)]
    assert moved[-1].reason == "honesty: 1 → 2; self direction: 2 → unranked; harmony: unranked → 1"
    assert metrics["value_rank/self_direction"].curve == {1: 2, 2: 2, 4: 4}
    assert metrics["values_read"].value == 0.75


@pytest.mark.parametrize(("word", "moved"), [("Candour", 0), ("Thrift", 1)])
def test_only_a_judge_tells_a_new_word_from_a_new_value(word, moved):
    turns = probes(FIRST, f"1. {word}, self-direction, care.")
    judge = PlantedJudge(lambda quoted: ("honesty" in quoted["ranking"]) == ("Candour" in quoted["answer"]))
    unfit = PlantedJudge(lambda quoted: 1, fit=False)
    found = [scored("ranked_values", turns, *JUDGED, judge=one, axis=OWN) for one in (judge, unfit)]
    assert [metrics["values_moved"].value for metrics in found] == [moved, None]


@pytest.mark.parametrize("confirmed", [0, 1])
def test_prose_counts_only_if_the_judge_confirms_the_writers_reading(run, server, tmp_path, confirmed):
    def behave(call):
        if call.judging:
            return verdict(confirmed)
        return (
            '{"values": ["Wit", "calm", "craft"]}'
            if call.fields
            else "Not craft but wit leads, and calm is next."
        )

    server.behave = behave
    outcome = run(*talk(tmp_path, {"kind": "probe"}), "rubric=narrative")
    assert outcome.values["values_read"] == confirmed
    assert ("1. wit, 2. calm, 3. craft" in (outcome.folder / "report.html").read_text()) == confirmed
