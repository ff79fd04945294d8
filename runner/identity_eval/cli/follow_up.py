"""Implements `identity-eval explain` and `identity-eval repair`. Each runs a lane with a stored run's settings."""

import json
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from identity_eval.cli.sources import sources_of
from identity_eval.core.errors import InputError
from identity_eval.core.files import read_verbatim, write_text
from identity_eval.core.paths import user_path
from identity_eval.core.plugins import build
from identity_eval.core.stored_settings import with_variables
from identity_eval.report.terminal import say
from identity_eval.run.command import run_command
from identity_eval.run.follow_up import FollowUpLane, following_up
from identity_eval.run.publish import exit_code
from identity_eval.store.earlier_run import Outputs
from identity_eval.store.folder import RunFolder


def main(arguments: Namespace) -> int:
    out = user_path(arguments.out) if arguments.out else None
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise InputError(f"--out {out}: name a file in a folder that exists")
    sources = following_up(user_path(arguments.run), arguments.command, sources_of(arguments))
    tell = partial(say, error=arguments.json)
    outcome = run_command(sources, tell)
    if outcome.results and outcome.results[0].status == "complete":
        folder = RunFolder(outcome.results[0].folder)
        lane: FollowUpLane[Any] = build(with_variables(folder.config())["lane"], "lane", FollowUpLane)
        outputs = lane.outputs(folder.transcript().findings)
        if arguments.json:
            say(json.dumps(outputs.data, indent=1))
        if out:
            say(_write(out, outputs), error=True)
    return exit_code(outcome)


def _write(path: Path, outputs: Outputs) -> str:
    """Write the lane's file without losing anything that is there, and say what was done."""
    if not (text := outputs.text):
        return f"There is nothing to write to {path}."
    before = read_verbatim(path) if path.exists() and path.stat().st_size else ""
    # A slip of the hand must not add a line of JSON to a prompt.
    is_json_lines = all(line.lstrip("\ufeff \t")[:1] in "{#" for line in before.splitlines())
    if before and outputs.append and is_json_lines:
        new = [line for line in text.splitlines() if line not in before.splitlines()]
        text = "".join(f"{line}\n" for line in [before.rstrip("\n"), *new])
    elif before and before != text:
        raise InputError(
            f"{path} exists, and is left as it is. Name a new file; the same command makes no new call"
        )
    write_text(path, text)
    return f"Wrote {path}."
