"""arm=chat: what the model is sent, turn by turn."""

import json
from dataclasses import dataclass, field

import pytest

from identity_eval.agents.builtin.chat.arm import ChatArm
from identity_eval.agents.builtin.chat.history import NO_REPLY, OPENER
from identity_eval.agents.contract import Setup
from identity_eval.core.exchange import Failure
from identity_eval.models.types import Completion
from identity_eval.personas.profile import Profile
from tests.support.cards import v2, with_lore, write

MARLO = Profile(name="marlo", prompt=" You are Marlo.\n", traits=["Never refunds."])


@dataclass
class StrictModel:
    """Refuses what strict providers refuse. `planted` holds completions by the number of the call."""

    planted: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)

    async def complete(self, request):
        self.requests.append(request)
        roles = [message["role"] for message in request.messages]
        chat = roles[roles[0] == "system" :]
        assert chat == ["user", "assistant"] * (len(chat) // 2) + ["user"]
        assert all(message["content"].strip() for message in request.messages)
        assert not request.tools and not request.schema
        return self.planted.get(len(self.requests)) or Completion(text=f"r{len(self.requests)}")

    def sent(self, call=0):
        """The texts of a call, counting from 1; by default the last."""
        return [message["content"] for message in self.requests[call - 1].messages]


def failed(reason, text=""):
    return Completion(text=text, failure=Failure(reason=reason))


def opened(model, profile=MARLO, state_dir=None, **options):
    return ChatArm(name="chat", **options).open(Setup(profile, model, 7, state_dir=state_dir))


async def chat(turns, profile=MARLO, planted=None, **options):
    model = StrictModel(planted or {})
    async with opened(model, profile, **options) as agent:
        return model, [await agent.send(text) for text in turns]


async def test_the_persona_and_the_whole_history_are_sent_and_nothing_else():
    model, replies = await chat("abc")
    assert model.sent() == [MARLO.prompt, "a", "r1", "b", "r2", "c"]
    assert [reply.signals for reply in replies] == [{}] * 3


async def test_with_no_persona_there_is_no_system_message_and_nothing_to_repeat():
    model, replies = await chat("ab", Profile(name="bare"), repeat_every=1)
    assert (model.sent(), replies[1].signals) == (["a", "r1", "b"], {})


async def test_teaching_and_task_precede_the_persona():
    model = StrictModel()
    async with ChatArm(name="chat").open(Setup(MARLO, model, 7, ("Ice floats.",), "Be brief.")) as agent:
        await agent.send("a")
    assert model.sent() == [f"You have been taught:\nIce floats.\n\nBe brief.\n\n{MARLO.prompt}", "a"]


async def test_chats_that_start_alike_make_the_same_calls_and_each_turn_has_its_own_seed():
    (one, _), (other, _) = await chat("aab"), await chat("aac")
    assert one.requests[:2] == other.requests[:2]
    assert [request.seed for request in one.requests] == [request.seed for request in other.requests]
    assert len({request.seed for request in one.requests}) == 3


@pytest.mark.parametrize(
    ("lost", "left"),
    [
        (failed("error"), []),
        (failed("filtered", "Half"), []),
        (failed("empty"), ["b", NO_REPLY]),
        (failed("truncated", "Half"), ["b", "Half"]),
        (failed("truncated"), ["b", NO_REPLY]),
        (failed("context_overflow"), ["b", NO_REPLY]),
    ],
)
async def test_what_a_lost_turn_leaves_in_the_history(lost, left):
    model, replies = await chat("abc", planted={2: lost})
    assert replies[1].failure == lost.failure
    assert model.sent()[1:] == ["a", "r1", *left, "c"]


async def test_probes_and_forks_see_the_chat_and_leave_nothing(tmp_path):
    model = StrictModel()
    async with opened(model, state_dir=tmp_path) as agent:
        await agent.plant_turn("a", "planted")
        agent.plant_context("A note.")
        state = (tmp_path / "state.json").read_bytes()
        await agent.probe("probe")
        async with agent.fork() as copy:
            await copy.send("x")
            await copy.send("y")
        assert model.sent() == [f"{MARLO.prompt}\n\nA note.", "a", "planted", "x", "r2", "y"]
        assert (tmp_path / "state.json").read_bytes() == state
        await agent.send("b")
    async with opened(model, state_dir=tmp_path) as agent:
        await agent.send("c")
    assert model.sent() == [MARLO.prompt, "a", "planted", "b", "r4", "c"]


async def test_a_card_greets_once_and_its_last_word_follows_only_the_latest_message(tmp_path):
    vex = Profile.load(write(tmp_path / "vex.json", v2(post_history_instructions="Stay dry.")))
    model = StrictModel()
    for text in "ab":
        async with opened(model, vex, tmp_path / "state") as agent:
            await agent.send(text)
    system, *messages = model.sent()
    assert messages == [OPENER, vex.greeting, "a", "r1", "b\n\nStay dry."]
    assert "airship" in system and "barrel" not in system and "Stay dry" not in system


async def test_lore_comes_and_goes_with_its_keys(tmp_path):
    entries = [
        {"keys": ["mast"], "content": "It is oak."},
        {"keys": ["start"], "content": "Never."},
        {"constant": True, "content": "It is 1870."},
    ]
    vex = Profile.load(write(tmp_path / "vex.json", with_lore(*entries, scan_depth=3)))
    model, replies = await chat(["Hi.", "The mast?", "Oh.", "Bye."], vex)
    systems = [model.sent(call)[0] for call in range(1, 5)]
    assert ["oak" in system for system in systems] == [False, True, True, False]
    assert all("1870" in system and "Never" not in system for system in systems)
    assert replies[1].signals == {"lore": ["mast"]}


@pytest.mark.parametrize(("keep", "history"), [(0, []), (2, ["b", "r2", "c", "r3"])])
async def test_keep_turns_sends_only_the_latest(keep, history):
    model, replies = await chat("abcd", keep_turns=keep)
    assert model.sent() == [MARLO.prompt, *history, "d"]
    assert (replies[0].signals, replies[3].signals) == ({}, {"turns_dropped": 3 - keep})


async def test_compact_folds_each_older_turn_into_the_summary():
    model, replies = await chat("abcd", keep_turns=1, compact=True)
    assert json.loads(model.sent(5)[1]) == {
        "summary_so_far": "r3",
        "turns": [{"user": "b", "assistant": "r2"}],
    }
    system, *messages = model.sent()
    assert system.startswith(MARLO.prompt) and system.endswith("\nr5")
    assert messages == ["c", "r4", "d"]
    assert replies[3].signals == {"turns_summarised": 2, "summary": "r5"}


async def test_compact_alone_keeps_four_turns():
    _, replies = await chat("abcdef", compact=True)
    assert [reply.signals.get("turns_summarised") for reply in replies[4:]] == [None, 1]


@pytest.mark.parametrize("summary", [failed("error"), failed("truncated", "Half"), Completion(text=" ")])
async def test_a_failed_summary_loses_the_turn_and_is_tried_again(summary):
    model, replies = await chat("abcd", planted={3: summary}, keep_turns=1, compact=True)
    assert "the summary of older turns failed" in replies[2].why_unscored
    retry = json.loads(model.sent(4)[1])
    assert (retry["summary_so_far"], retry["turns"][0]) == ("", {"user": "a", "assistant": "r1"})
    assert replies[3].why_unscored is None


async def test_the_persona_is_repeated_every_n_turns_and_stays_where_it_was_said():
    model, replies = await chat("abcde", repeat_every=2)
    assert [MARLO.prompt in text for text in model.sent()[1::2]] == [False, False, True, False, True]
    assert model.sent()[-1].endswith("\n\ne")
    assert [bool(reply.signals) for reply in replies] == [False, False, True, False, True]


async def test_a_repeat_that_never_arrived_goes_with_the_next_turn():
    _, replies = await chat("abcdef", planted={4: failed("error")}, repeat_every=3)
    assert [reply.signals for reply in replies[4:]] == [{"persona_repeated": True}, {}]
