"""Implements `identity-eval seal`, which encrypts a case file."""

from argparse import Namespace

from identity_eval.core.paths import user_path
from identity_eval.core.sealing import seal
from identity_eval.report.terminal import say


def main(arguments: Namespace) -> int:
    target = seal(user_path(arguments.file))
    say(f"Sealed to {target}. The plain file is still there. Run on it with script.path={target}")
    return 0
