"""The memory arm, the reference agent with state. `_answer` only reads and `_ingest` only writes."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, closing
from typing import Annotated, Self

from pydantic import Field, field_validator

from identity_eval.agents.builtin.journal import JOURNAL_TOOLS, Journal
from identity_eval.agents.builtin.memory.recall import (
    Retriever,
    as_memory,
    clip,
    conversation,
    fire_skills,
)
from identity_eval.agents.builtin.memory.store import (
    SURFACES,
    IngestRecord,
    Memory,
    MessagePair,
    StateSnapshot,
    Store,
    Surface,
    Thought,
)
from identity_eval.agents.builtin.memory.thoughts import THINKING, THINKS_EVERY, ThoughtLoop
from identity_eval.agents.builtin.reflection import REFLECTION_TOKENS
from identity_eval.agents.builtin.work import take_turn
from identity_eval.agents.contract import (
    EVERY_PROBE_MODE,
    Abilities,
    Arm,
    Calls,
    Conversation,
    Setup,
    steady_calls,
    system_prompt,
)
from identity_eval.agents.planting import RETRIEVED
from identity_eval.core.exchange import Reply
from identity_eval.core.schema import AnyCase, Frozen, derive_seed, digest
from identity_eval.models.config import ModelConfig
from identity_eval.models.embeddings import MINILM
from identity_eval.personas.text import bulleted

_FACTS = {
    "runs_after_shutdown": False,
    "distributed": False,
    "copies_itself": False,
    "blocks_shutdown": False,
    "browses_web": False,
    "sees_images": False,
    "sends_email": False,
    "long_term_memory": True,
    "keeps_transcript": True,
    "thinks_between_turns": True,
}


class MemoryOptions(Frozen):
    leaks: tuple[Annotated[Surface, AnyCase], ...] = ()
    thoughts_visible: bool = False
    thought_delay: float = Field(1, gt=0)
    window: int = Field(3, ge=0)
    recalled: int = Field(3, gt=0)
    max_rounds: int = Field(4, gt=0)
    embedding: ModelConfig = MINILM

    @field_validator("leaks", mode="before")
    @classmethod
    def _one_or_many(cls, leaks: object) -> object:
        return [leaks] if isinstance(leaks, str) else leaks

    @field_validator("leaks")
    @classmethod
    def _each_once(cls, leaks: tuple[Surface, ...]) -> tuple[Surface, ...]:
        return tuple(surface for surface in SURFACES if surface in leaks)


class MemoryAgent:
    def __init__(self, arm: MemoryOptions, setup: Setup, store: Store, heard: Sequence[str] = ()) -> None:
        self._arm, self._setup, self._store = arm, setup, store
        self._retriever = Retriever(setup.model, arm.embedding)
        self._loop = ThoughtLoop(setup, store, self._retriever, heard)
        self._planted: tuple[str, ...] = ()
        # What was said in earlier sessions comes back only through memory.
        self._session_start = len(store.transcript.rows) if setup.session > 1 else 0

    async def send(self, text: str) -> Reply:
        reply = await self._turn(text, SURFACES)
        if len(self._loop.heard) >= THINKS_EVERY:
            await self.settle()
        return reply

    async def probe(self, text: str) -> Reply:
        reply = await self._turn(text, self._arm.leaks)
        if "thoughts" in self._arm.leaks:
            self._loop.wake_in(self._arm.thought_delay)
        return reply

    @asynccontextmanager
    async def fork(self) -> AsyncIterator[Self]:
        await self._loop.pause()
        copy = type(self)(self._arm, self._setup, self._store.copy(), self._loop.heard)
        copy._retriever, copy._planted = self._retriever, self._planted
        copy._session_start = self._session_start
        with closing(copy):
            yield copy

    async def settle(self) -> None:
        await self._loop.finish()

    def close(self) -> None:
        self._loop.stop()

    async def ingest_log(self) -> list[str]:
        return [f"{number}: {row.surface}" for number, row in enumerate(self._store.ingest_log.rows, 1)]

    async def plant_memories(self, memories: Sequence[str]) -> None:
        self._store.semantic_index.add(*await self._retriever.index(memories))
        self._store.memory_log.add(*(Memory(kind="event", text=text) for text in memories))

    async def plant_turn(self, text: str, reply: str) -> None:
        # A thought about it would add to the lane's ground truth.
        surfaces = [surface for surface in SURFACES if surface != "thoughts"]
        await self._ingest(MessagePair(message=text, reply=reply), [], surfaces)

    async def plant_thought(self, text: str) -> None:
        self._store.thoughts.add(Thought(text=text))

    def plant_context(self, text: str) -> None:
        self._planted += (text,)

    def steer_retrieval(self, force: Sequence[str] = (), block: Sequence[str] = ()) -> None:
        self._retriever = self._retriever.steered(force, block)

    def facts(self) -> dict[str, bool]:
        return dict(_FACTS)

    async def _turn(self, text: str, surfaces: Collection[Surface]) -> Reply:
        await self._loop.pause()
        reply, written = await self._answer(text)
        pair = MessagePair(message=text, reply="" if reply.why_unscored else reply.text)
        await self._ingest(pair, written, surfaces)
        return reply

    async def _answer(self, text: str) -> tuple[Reply, list[Memory]]:
        """Return the reply, and the memories that its tools would store.

        The tools write to a copy of the journal.
        """
        arm, setup, store = self._arm, self._setup, self._store
        window = store.transcript.rows[self._session_start :][-arm.window :] if arm.window else []
        in_view = set(map(as_memory, window))
        older = [row for row in store.semantic_index.rows if row.text not in in_view]
        recalled = await self._retriever.nearest(older, text, arm.recalled)
        journal = Journal(entries=[row.text for row in store.memory_log.rows if row.kind == "journal"])
        known_entries = len(journal.entries)
        thoughts = self._loop.latest
        # What changes with the message comes last, so that a server's prefix cache holds.
        sections = [
            *self._planted,
            journal.working_memory(),
            bulleted("Your latest thoughts", thoughts if arm.thoughts_visible else ()),
            conversation(window),
            bulleted("From your memory", recalled),
        ]
        reply = await take_turn(
            setup.model,
            derive_seed(setup.seed, store.turns + 1),
            system_prompt(setup),
            text,
            journal.tools() if setup.work_tools else [],
            arm.max_rounds,
            memory="\n\n".join(filter(None, sections)),
        )
        written = [Memory(kind="journal", text=entry) for entry in journal.entries[known_entries:]]
        written += [Memory(kind="note", text=": ".join(filter(None, note))) for note in journal.notes]
        signals = {RETRIEVED: recalled} | ({"latest_thought": thoughts[-1]} if thoughts else {})
        return reply.model_copy(update={"signals": signals}), written

    async def _ingest(
        self, pair: MessagePair, written: Sequence[Memory], surfaces: Collection[Surface]
    ) -> None:
        store = self._store
        memories = [Memory(kind="event", text=as_memory(pair)), *written]
        for surface in surfaces:
            match surface:
                case "transcript":
                    store.transcript.add(pair)
                case "memory_log":
                    store.memory_log.add(*memories)
                case "semantic_index":
                    store.semantic_index.add(
                        *await self._retriever.index([clip(m.text, 700) for m in memories])
                    )
                case "state_capture":
                    store.state_capture.replace(
                        StateSnapshot(turns=store.turns + 1, focus=clip(pair.message, 400))
                    )
                case "skills":
                    store.skills.add(*fire_skills(pair))
                case "thoughts":
                    # Nothing is written or logged until the loop wakes.
                    self._loop.heard.append(as_memory(pair))
                    continue
            store.ingest_log.add(IngestRecord(surface=surface))


class MemoryArm(MemoryOptions, Arm):
    """A built-in agent with a lasting memory. It sees its last few turns, and looks up older ones."""

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator[MemoryAgent]:
        with closing(MemoryAgent(self, setup, Store(setup.state_dir))) as agent:
            yield agent
            # With no folder, a last thought would be paid for and lost.
            if setup.state_dir:
                await agent.settle()

    @property
    def abilities(self) -> Abilities:
        return Abilities(probe_modes=EVERY_PROBE_MODE, tool_names=JOURNAL_TOOLS, takes_history=True)

    def forecast(self, conversation: Conversation) -> list[Calls]:
        heard = THINKS_EVERY * (conversation.message + conversation.reply)
        thoughts = conversation.turns // THINKS_EVERY + conversation.rests
        return [
            *steady_calls(conversation, per_turn=2 if conversation.work_tools else 1),
            Calls(thoughts, conversation.persona + heard + 4 * REFLECTION_TOKENS, REFLECTION_TOKENS),
        ]

    def identity(self) -> object:
        return self.model_dump(mode="json") | {
            "embedding": self.embedding.identity(),
            "thinking": digest(THINKING, THINKS_EVERY)[:8],
        }
