"""Implements `identity-eval [-m] [overrides]`, which runs one cell or a sweep."""

from argparse import Namespace

from omegaconf import OmegaConf

from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import composing
from identity_eval.core.stored_settings import without_secrets
from identity_eval.report.terminal import say
from identity_eval.run.command import run_command
from identity_eval.run.publish import exit_code


def main(arguments: Namespace) -> int:
    sources = sources_of(arguments)
    if not arguments.cfg:
        return exit_code(run_command(sources, say))
    with composing(sources) as composer:
        say("---\n".join(OmegaConf.to_yaml(without_secrets(one.values)) for one in composer.cells()))
    return 0
