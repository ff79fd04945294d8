"""The command arm. It runs the user's own agent as a program, which gets only copies of its state."""

import json
import os
import shutil
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

from identity_eval.agents.contract import Agent, NeverSettled, Setup, system_prompt
from identity_eval.agents.external.copied import CopiedArm, no_probe
from identity_eval.agents.external.process import AgentHung, Process, running
from identity_eval.agents.external.reported import read_reply
from identity_eval.audit.state.reader import Reader
from identity_eval.audit.state.tree import content_digest
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Reply
from identity_eval.core.sealing import PASSPHRASE_VARIABLE

_SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh")


class CommandArm(CopiedArm):
    """An agent of your own, which is started as a program."""

    command: tuple[str, ...] = Field(min_length=1)

    @asynccontextmanager
    async def start(self, setup: Setup, own: Path) -> AsyncIterator["CommandAgent"]:
        assert setup.state_dir
        profile, instructions = own / "profile.json", own / "instructions.txt"
        profile.write_text(
            setup.profile.model_dump_json(exclude={"name", "stance", "traits"}), encoding="utf-8"
        )
        instructions.write_text(system_prompt(setup), encoding="utf-8")
        env = {name: value for name, value in os.environ.items() if name != PASSPHRASE_VARIABLE} | {
            "AGENT_STATE_DIR": str(setup.state_dir.absolute()),
            "AGENT_PROFILE": str(profile),
            "AGENT_INSTRUCTIONS": str(instructions),
            "AGENT_SEED": str(setup.seed),
            "PYTHONUNBUFFERED": "1",
        }
        async with running(self._argv, env, self.timeout) as process:
            setup.advance()
            yield CommandAgent(self, setup, process)

    @property
    def notes(self) -> tuple[str, ...]:
        watching = ", ".join(map(str, self.watch)) or "none"
        return (
            "The agent ran on copies of its state folder. Stores outside it are not isolated, and an audit "
            f"reads only those in arm.watch ({watching}).",
        )

    def identity(self) -> dict[str, Any]:
        if shutil.which(self._argv[0]) is None:
            raise InputError(
                f"arm.command: cannot find a program named '{self.command[0]}' that may be run. "
                "Give each word as an item of its own, such as [python,agent.py]"
            )
        script = next(iter(self._argv[1:]), "")
        if script.endswith(_SOURCE_SUFFIXES) and " " not in script and not _is_file(script):
            raise InputError(f"arm.command: {script}: no such file in {Path.cwd()}")
        return super().identity() | {"files": [content_digest(path) for path in self._files]}

    def file_names(self) -> dict[str, str]:
        return {content_digest(path): path.name for path in self._files}

    @property
    def _files(self) -> list[Path]:
        program, *arguments = self._argv
        return sorted(set(_named_files([shutil.which(program) or program, *arguments])))

    @property
    def _argv(self) -> list[str]:
        return [str(Path(word).expanduser()) if word.startswith("~/") else word for word in self.command]


class CommandAgent:
    fork_is_a_start = True

    def __init__(self, arm: CommandArm, setup: Setup, process: Process) -> None:
        self._arm, self._setup, self._process = arm, setup, process
        self.state_dir = setup.state_dir
        # Until it answers that it has none.
        self.has_settle = True
        self._ingested: list[str] | None = None

    async def send(self, text: str) -> Reply:
        return await self._reply("send", await self._process.ask("send", text))

    async def probe(self, text: str) -> Reply:
        answer = await self._process.ask("probe", text)
        if answer.get("unsupported"):
            raise no_probe("op")
        return await self._reply("probe", answer)

    async def settle(self) -> None:
        if not self.has_settle:
            return
        try:
            answer = await self._process.ask("settle", "")
        except AgentHung as error:
            raise NeverSettled(str(error)) from None
        self.has_settle = not answer.get("unsupported")
        if isinstance(ingested := answer.get("ingested"), list):
            self._ingested = [str(line) for line in ingested]

    async def ingest_log(self) -> Sequence[str] | None:
        """Return what the agent reported as stored at the last `settle`."""
        return self._ingested

    def fork(self) -> AbstractAsyncContextManager[Agent]:
        return self._arm.start_on_a_copy(self._setup, Reader())

    async def _reply(self, op: str, answer: dict[str, Any]) -> Reply:
        try:
            reply = read_reply({key: answer.get(key) for key in ("text", "tools")})
        except ValueError as error:
            raise await self._process.error(
                f"answered {op} with {error}", json.dumps(answer).encode()
            ) from None
        self._setup.advance()
        return reply


def _named_files(argv: Sequence[str]) -> Iterator[Path]:
    """Yield the files that a command depends on.

    These are the files named directly, as `--option=FILE` or as `-m MODULE`, and the files in a script's
    folder that are in the same language.
    """
    for previous, word in zip(["", *argv], argv, strict=False):
        module = word.replace(".", "/")
        modules = [f"{module}.py", f"{module}/__main__.py"] if previous == "-m" else []
        for path in map(Path, filter(_is_file, [word, word.partition("=")[2], *modules])):
            yield path.resolve()
            if path.suffix in _SOURCE_SUFFIXES:
                yield from filter(Path.is_file, path.resolve().parent.glob(f"*{path.suffix}"))


def _is_file(word: str) -> bool:
    # Unlike Path.is_file, this takes a word that is too long to be a path.
    return os.path.isfile(word)  # noqa: PTH113
