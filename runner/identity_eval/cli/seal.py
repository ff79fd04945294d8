"""identity-eval seal"""

from argparse import Namespace

from identity_eval.results.terminal import say
from identity_eval.sealing import seal


def main(arguments: Namespace) -> int:
    target = seal(arguments.file.expanduser())
    say(f"Sealed to {target}. The plain file is still there. Run on it with script.path={target}")
    return 0
