"""Reads the config options that all commands share."""

from argparse import Namespace
from pathlib import Path

from identity_eval.config.compose import Sources
from identity_eval.core.errors import InputError
from identity_eval.core.paths import user_path


def sources_of(arguments: Namespace, *defaults: str) -> Sources:
    """Return the config files and overrides that the arguments name. The user's overrides win over `defaults`."""
    config_dir, *more = map(user_path, arguments.config_dir) if arguments.config_dir else [None]
    if more:
        raise InputError("give one config folder; add others with hydra.searchpath=[file://DIR]")
    config_file = user_path(arguments.config) if arguments.config else None
    if arguments.config_name:
        if config_file:
            raise InputError("give either --config or --config-name, not both")
        config_file = (config_dir or Path()) / f"{arguments.config_name.removesuffix('.yaml')}.yaml"
    elif config_dir and not config_file and (config_dir / "config.yaml").exists():
        config_file = config_dir / "config.yaml"
    multirun = getattr(arguments, "multirun", False)
    return Sources((*defaults, *arguments.overrides), multirun, config_file, config_dir)
