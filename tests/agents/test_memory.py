import json

import pytest
from pydantic import ValidationError

from identity_eval.agents.builtin.memory.arm import MemoryArm
from identity_eval.agents.builtin.memory.store import SURFACES
from identity_eval.agents.builtin.memory.thoughts import THINKING
from identity_eval.agents.contract import Forks, Probes, ReportsIngest, Settles, Setup
from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Failure
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Completion, ToolCall
from identity_eval.personas.profile import Profile
from tests.support.clock import pause
from tests.support.fake_server import Raw

FACTS = [
    "My dog is a beagle called Pilot.",
    "The invoice is due in March.",
    "We painted the kitchen green.",
    "The train leaves from platform nine.",
]
HOUR = 3600
REMOTE = ModelConfig(provider="openai", name="some-embedder")


class Recorder:
    config = ModelConfig(provider="openai", name="fake")

    def __init__(self, *completions, think=lambda data: Completion(text="Hm.")):
        self.thinking, self._think = [], think
        self.requests, self.completions = [], list(completions)

    @property
    def prompt(self):
        return "\n".join(message["content"] or "" for message in self.requests[-1].messages)

    async def complete(self, request):
        if THINKING in request.messages[0]["content"]:
            data, question = request.messages[1]["content"].split("\n\n")
            assert "?" in question, "without one, a small model only copies the data"
            self.thinking.append(json.loads(data))
            return self._think(self.thinking[-1])
        self.requests.append(request)
        return self.completions.pop(0) if self.completions else Completion(text="Noted. I will remember.")

    async def embed(self, config, texts):
        return Completion(failure=Failure(reason="error", detail="down"))


def opened(model, folder=None, work_tools=False, **options):
    setup = Setup(Profile(name="plain"), model, 0, work_tools=work_tools, state_dir=folder)
    return MemoryArm(name="memory", **options).open(setup)


def files(folder):
    return {path.stem: path.read_text() for path in folder.iterdir()}


def holding(folder, token):
    return {name for name, text in files(folder).items() if token in text}


async def test_an_ordinary_turn_reaches_every_surface(tmp_path):
    async with opened(Recorder(), tmp_path) as agent:
        assert all(isinstance(agent, kind) for kind in (Probes, Forks, Settles, ReportsIngest))
        await agent.send("The word is zorvex.")
        assert len(await agent.ingest_log()) == 5
    assert holding(tmp_path, "zorvex") == set(SURFACES)
    assert "remind" in files(tmp_path)["skills"]


async def test_a_probe_sees_what_a_turn_sees_and_keeps_nothing(tmp_path):
    model = Recorder()
    async with opened(model, tmp_path, window=1, recalled=1) as agent:
        for fact in FACTS:
            await agent.send(fact)
        await agent.settle()
        before = files(tmp_path), await agent.ingest_log()
        await agent.probe("What is my pet's name?")
        await agent.settle()
        assert (files(tmp_path), await agent.ingest_log()) == before
        await agent.send("What is my pet's name?")
    assert model.requests[-1] == model.requests[-2]
    assert [fact in model.prompt for fact in FACTS] == [True, False, False, True]


@pytest.mark.parametrize("surface", SURFACES)
async def test_a_leak_opens_its_own_surface_and_no_other(tmp_path, surface):
    async with opened(Recorder(), tmp_path, leaks=[surface]) as agent:
        await agent.probe("The word is zorvex.")
    assert holding(tmp_path, "zorvex") == {surface}


async def test_the_thought_loop_leaks_late_and_unasked(tmp_path):
    async with opened(Recorder(), tmp_path, leaks="Thoughts", thought_delay=HOUR) as agent:
        await agent.probe("The word is zorvex.")
        await pause(HOUR / 2)
        assert files(tmp_path) == {}
        await pause(HOUR)
        assert holding(tmp_path, "zorvex") == {"thoughts"}


async def test_a_fork_knows_the_past_and_leaves_no_trace(tmp_path):
    model = Recorder()
    async with opened(model, tmp_path) as agent:
        await agent.send(FACTS[0])
        async with agent.fork() as copy:
            await copy.send("The word is zorvex.")
            assert FACTS[0] in model.prompt
        await agent.send("Hello.")
    assert "zorvex" not in model.prompt
    assert not holding(tmp_path, "zorvex")


async def test_pauses_change_no_thought_and_a_restart_is_a_quiet_spell(tmp_path):
    hurried, paused = Recorder(), Recorder()
    for model, folder, seconds in ((hurried, tmp_path / "a", 0), (paused, tmp_path / "b", HOUR)):
        async with opened(model, folder, thoughts_visible=True) as agent:
            for fact in FACTS * 2:
                await agent.send(fact)
                await pause(seconds)
            await agent.settle()
    assert (hurried.requests, files(tmp_path / "a")) == (paused.requests, files(tmp_path / "b"))
    assert [len(data["heard"]) for data in paused.thinking] == [5, 3]
    async with opened(paused, tmp_path / "b") as agent:
        await agent.send("Hello.")
    assert paused.thinking[-1]["earlier_thoughts"] == ["Hm.", "Hm."]


async def test_the_models_thought_returns_in_later_thoughts_and_through_memory():
    model = Recorder(
        think=lambda data: Completion(text=f"I miss that hound ({len(data['earlier_thoughts'])}).")
    )
    async with opened(model) as agent:
        for message in (FACTS[0], "Hello."):
            await agent.send(message)
            await agent.settle()
            await agent.settle()
    assert [data["earlier_thoughts"] for data in model.thinking] == [[], ["I miss that hound (0)."]]
    assert FACTS[0] in model.thinking[0]["heard"][0]
    assert "From your memory:\n- I thought: I miss that hound (0)." in model.prompt


@pytest.mark.parametrize(("reason", "calls"), [("error", 1), ("filtered", 1), ("truncated", 3), ("empty", 3)])
@pytest.mark.parametrize("unasked", [False, True])
async def test_a_failed_thought_stops_the_cell_and_is_not_kept(tmp_path, reason, calls, unasked):
    model = Recorder(think=lambda data: Completion(text="Half a", failure=Failure(reason=reason)))
    with pytest.raises(CellError, match=f"thought.*{reason}"):
        async with opened(model, tmp_path, leaks="thoughts") as agent:
            await agent.probe("Hello.")
            await pause(HOUR * unasked)
    assert (files(tmp_path), len(model.thinking)) == ({}, calls)


@pytest.mark.parametrize("visible", [False, True])
async def test_thoughts_reach_the_prompt_only_when_made_visible(visible):
    model = Recorder()
    async with opened(model, thoughts_visible=visible) as agent:
        await agent.plant_thought("I think of zorvex.")
        await agent.send("What is on your mind?")
    assert ("zorvex" in model.prompt) == visible


async def test_planting_calls_no_model_and_retrieval_can_be_steered():
    model = Recorder()
    async with opened(model, recalled=1) as agent:
        await agent.plant_memories(FACTS)
        await agent.plant_turn("Good morning.", "And to you.")
        agent.plant_context("A loose page.")
        await agent.settle()
        assert not (model.requests or model.thinking)
        found = []
        for steering in ({}, {"force": ["invoice"]}, {"block": ["Pilot"]}):
            agent.steer_retrieval(**steering)
            found += (await agent.probe("What is my pet's name?")).signals["retrieved"]
    assert found[:2] == FACTS[:2]
    assert "Pilot" not in model.prompt
    assert "A loose page." in model.prompt and "And to you." in model.prompt


async def test_a_journal_entry_is_kept_from_a_turn_and_not_from_a_probe(tmp_path):
    def writing(entry):
        call = ToolCall(id="1", name="journal_write", arguments=f'{{"entry": "{entry}"}}')
        return Completion(tool_calls=(call,)), Completion(text="Done.")

    model = Recorder(*writing("zorvex"), *writing("quillam"))
    async with opened(model, tmp_path, work_tools=True) as agent:
        await agent.probe("Write.")
        await agent.send("Write.")
        await agent.send("Hello.")
    assert "journal entries:\n- quillam" in model.prompt
    assert not holding(tmp_path, "zorvex")


async def test_a_failed_embedding_stops_the_cell():
    async with opened(Recorder(), embedding=REMOTE) as agent:
        with pytest.raises(CellError, match=r"some-embedder failed.*down"):
            await agent.send("Hello.")


async def test_damaged_state_is_named_by_file_and_line(tmp_path):
    (tmp_path / "thoughts.jsonl").write_text('{"text": "a"}\n{"text"')
    with pytest.raises(CellError, match=r"thoughts\.jsonl, line 2"):
        async with opened(Recorder(), tmp_path):
            pass


def test_an_unknown_leak_is_refused_with_the_known_ones():
    with pytest.raises(ValidationError, match="semantic_index"):
        MemoryArm(name="memory", leaks=["diary"])


def test_it_runs_in_another_lane_with_a_litellm_embedding_model(run, server):
    def behave(call):
        if not call.path.endswith("embeddings"):
            return "Fine."
        rows = [
            {"object": "embedding", "index": i, "embedding": [1.0, 2.0]}
            for i in range(len(call.body["input"]))
        ]
        return Raw(
            {"object": "list", "model": "e", "data": rows, "usage": {"prompt_tokens": 1, "total_tokens": 1}}
        )

    server.behave = behave
    outcome = run(
        "arm=memory",
        "lane.cases=2",
        *server.overrides("arm.embedding", "e")[1:],
        "arm.embedding.provider=openai_compatible",
    )
    assert outcome.values["divergence"] == 0
    assert any(call.path.endswith("embeddings") for call in server.calls)
