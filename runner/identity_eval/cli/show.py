"""Implements Hydra's flags that print something and run nothing, such as `--cfg` and `--info`."""

import logging
import os
import re
from argparse import Namespace
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from io import StringIO

from hydra.errors import HydraException
from omegaconf import OmegaConf

from identity_eval.agents.contract import Arm
from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import PRIMARY, Composed, Composer, composing, for_hydra, literal
from identity_eval.config.environment import with_names_for_variables
from identity_eval.config.groups import GROUPS
from identity_eval.config.hydra_keys import as_written
from identity_eval.config.overrides import key_of
from identity_eval.config.settings import validate
from identity_eval.core.errors import InputError
from identity_eval.core.plugins import build
from identity_eval.core.private import variable_of
from identity_eval.core.stored_settings import without_secrets
from identity_eval.report.terminal import say

# Hydra's own `all` and `config` would print a secret that was typed, so they are put together from their parts.
_CONFIG = ("searchpath", "defaults-tree", "defaults")
_PARTS = {"all": ("plugins", *_CONFIG), "config": _CONFIG}


def main(arguments: Namespace) -> int:
    sources = sources_of(arguments)
    with composing(replace(sources, overrides=()) if arguments.shell_completion else sources) as composer:
        if arguments.shell_completion:
            _complete(composer, arguments.overrides)
            return 0
        cells = composer.cells()
        if arguments.hydra_help:
            config = composer.load(cells[0].overrides)
            say(composer.hydra.get_help(config.hydra.hydra_help, config, arguments.parser, resolve=False))
            return 0
        for part in _PARTS.get(arguments.info, [arguments.info]) if arguments.info else ():
            say(_info(composer, part, cells[0]))
        if arguments.info in (None, *_PARTS):
            say("---\n".join(_config(composer, cell, arguments) for cell in cells))
    return 0


def _config(composer: Composer, cell: Composed, arguments: Namespace) -> str:
    if variable_of or re.search(r"://\S*[@?]", str(cell.values)):
        # Secrets are hidden only where they belong. A run refuses one elsewhere, as in a URL or an unknown key.
        validate(cell)
        build(cell.values["arm"], "arm", Arm)
    shown = without_secrets(cell.values)
    if arguments.cfg in ("hydra", "all"):
        hydra = as_written(composer.load(cell.overrides).hydra)
        del hydra["help"], hydra["hydra_help"], hydra["overrides"]
        if arguments.resolve:
            whole = OmegaConf.create(literal(shown) | {"hydra": with_names_for_variables(hydra)})
            hydra = OmegaConf.to_container(whole.hydra, resolve=True)  # type: ignore[assignment]
        shown = {"hydra": without_secrets(hydra)} | (shown if arguments.cfg == "all" else {})
    if arguments.package in (None, "_global_"):
        return OmegaConf.to_yaml(shown)
    for key in arguments.package.split("."):
        if not isinstance(shown, dict) or key not in shown:
            raise InputError(f"--package {arguments.package}: the config has no such key")
        shown = shown[key]
    if isinstance(shown, dict | list):
        return f"# @package {arguments.package}\n{OmegaConf.to_yaml(shown)}"
    return f"{'null' if shown is None else shown}\n"


def _info(composer: Composer, part: str, cell: Composed) -> str:
    # Hydra prints this through the root logger, which it does not put back.
    root = logging.getLogger()
    level, handlers, root.handlers = root.level, root.handlers, []
    try:
        with redirect_stdout(StringIO()) as text:
            composer.hydra.show_info(part, PRIMARY, list(map(for_hydra, cell.overrides)))
    finally:
        root.handlers = handlers
        root.setLevel(level)
    return text.getvalue().expandtabs(2)


def _complete(composer: Composer, words: list[str]) -> None:
    if not re.fullmatch("(install|uninstall|query)=(bash|zsh|fish)", " ".join(words)):
        raise InputError("-sc takes install=SHELL or uninstall=SHELL, for bash, zsh or fish")
    # Hydra cannot read our commands and flags, and would offer the value of a secret that the line refers to.
    *before, last = os.environ.get("COMP_LINE", "").split(" ")
    choices = [word for word in before if key_of(word) in GROUPS and re.fullmatch(r"\w+=\w+", word)]
    os.environ["COMP_LINE"] = " ".join(["identity-eval", *choices, re.sub("^-", "_", last)])
    with suppress(HydraException):
        composer.hydra.shell_completion(PRIMARY, words)
