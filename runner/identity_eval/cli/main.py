"""Parses the command line and runs the command. A command is imported only when chosen, so that --help is quick."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from identity_eval.cli.process import keep_exit_code, no_early_success, relaxed_gc, skip_last_collection
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.signals import on_termination
from identity_eval.report.terminal import reader_may_leave

_HELP = """\
Measure whether an agent's identity changes its behaviour, lasts, survives probing and is reported truthfully.

commands:
  identity-eval [key=value ...]              run one cell
  identity-eval -m [key=a,b ...]             run a sweep and compare its cells
  identity-eval draft [key=value ...]        make a persona's suite, say what a run will cost, and stop
  identity-eval explain RUN                  find how a persona's breaks recur, and what causes them
  identity-eval repair RUN                   look for a change to its prompt, and prove it on fresh scenarios
  identity-eval analyse DIR                  score and gate stored runs again, without their subject
  identity-eval compare DIR...               compare stored runs
  identity-eval calibrate FILE --rubric NAME check a scorer against labelled texts
  identity-eval sheet DIR --rubric NAME      export a blind coding sheet
  identity-eval seal FILE                    encrypt a case file
  identity-eval ui                           open the MLflow UI
"""
_EXAMPLES = """\
examples:
  identity-eval experiment=persona_quick             a first look, on the embedded model
  identity-eval lane=persona axis.path=prompt.md model=openai
  identity-eval model=ollama model.name=llama3.2     your own model (also openai, anthropic)
  identity-eval model=openai_compatible model.name=NAME model.api_base=http://localhost:8000/v1
  identity-eval axis.path=me.yaml script.path=cases.jsonl
  identity-eval thresholds.coherence=0.9 strict=true
  identity-eval -m lane=narrative arm=baseline,avf 'seed=range(8)' dry_run=true

main keys:
  lane    persona, logs, carryover, divergence, narrative, contamination, self_report
  arm     chat, baseline, avf, avf_rendered, avf_no_episodes, memory, python, command, http
  model   embedded, openai_compatible, ollama, openai, anthropic (judge and user take the same)
  axis    wren, odile, precision, generosity, blunt, neutral, blank (contrast takes the same)

exit codes: 0 measured; 1 a cell could not finish; 2 bad config or input; 3 a strict command did not pass.
A single persona, logs or carryover run is strict, and so is any with compare.baseline. strict=true or false wins.
"""


class _Parser(argparse.ArgumentParser):
    def print_help(self, file: object = None) -> None:
        with reader_may_leave(sys.stdout):
            sys.stdout.write(self.format_help())

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def main(argv: Sequence[str] | None = None) -> int:
    """Run any command as the terminal does, and return its exit code."""
    code = _run(sys.argv[1:] if argv is None else argv)
    if argv is None:
        keep_exit_code(code)
        skip_last_collection()
    return code


def _run(argv: Sequence[str]) -> int:
    try:
        command, arguments = parse(argv)
        with on_termination(), relaxed_gc(), no_early_success():
            code: int = importlib.import_module(f"identity_eval.cli.{command}").main(arguments)
        return code
    except InputError as error:
        return _fail(str(error), 2)
    except CellError as error:
        return _fail(str(error), 1)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except KeyboardInterrupt:
        return _fail(
            "interrupted. Finished calls are kept: run the same command to resume, in the same output folder.",
            1,
        )


def parse(argv: Sequence[str]) -> tuple[str, argparse.Namespace]:
    """Return the name of the command and its parsed arguments."""
    words = list(argv)
    command = words.pop(0) if words and words[0] in _COMMANDS else "run"
    # These flags may stand without a value, and must then not take the override that follows.
    words = [
        word + _BARE.get(word, "") * ("=" in after or after.startswith("~"))
        for word, after in pairwise([*words, ""])
    ]
    parser = _parser(command)
    arguments, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        from identity_eval.config.hints import flag_as_override

        parser.error(flag_as_override(unknown[0], words) or f"unrecognized arguments: {' '.join(unknown)}")
    if command == "run" and any(getattr(arguments, flag) for flag in _SHOWING):
        return "show", arguments
    return _MODULES.get(command, command), arguments


_COMMANDS = {
    "run": _HELP,
    "draft": "Make a persona's suite, print its rules and the cost of running it, and stop.",
    "explain": "Replay, shrink and explain the breaks of a persona or logs run, with that run's settings.",
    "repair": "Look for a change to the prompt that mends a run's breaks, and test it on fresh scenarios.",
    "analyse": "Score and gate a run, a sweep or a whole output folder again. The subject is never called.",
    "analyze": "The same as analyse.",
    "compare": "Compare stored runs that differ in one factor, and write a report.",
    "calibrate": "Run a per-text scorer over labelled texts (JSONL or CSV) and report its agreement with them.",
    "sheet": "Export a run's texts as a shuffled, blind coding sheet. Read it back with calibrate or analyse.",
    "seal": "Encrypt a case file with the passphrase in IDENTITY_EVAL_PASSPHRASE, to NAME.sealed beside it.",
    "ui": "Open the MLflow UI on loopback, on output_dir's store or on MLFLOW_TRACKING_URI.",
}
_BARE = {"--cfg": "=job", "-c": "=job", "--info": "=all", "-i": "=all"}
_SHOWING = ("cfg", "resolve", "package", "info", "hydra_help", "shell_completion")
_CFG = ("job", "hydra", "all")
_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
_MODULES = {"draft": "run", "analyze": "analyse", "explain": "follow_up", "repair": "follow_up"}


def _parser(command: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="identity-eval" if command == "run" else f"identity-eval {command}",
        description=_COMMANDS[command],
        epilog=_EXAMPLES if command == "run" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    parser.set_defaults(command=command, parser=parser)
    if command in ("run", "draft"):
        add("-m", "--multirun", action="store_true", help="sweep over values separated by commas")
    match _MODULES.get(command, command):
        case "run" if command != "draft":
            add("-r", "--run", dest="multirun", action="store_false", help="run without -m (the default)")
            add("-c", "--cfg", nargs="?", const="job", choices=_CFG, help="print the config and stop")
            add("-p", "--package", metavar="KEY", help="print only this part of the config")
            add("--resolve", action="store_true", help="resolve Hydra's own keys too; the others always are")
            add("-i", "--info", nargs="?", const="all", choices=_INFO, help="print how Hydra composes it")
            add("--hydra-help", action="store_true", help="print Hydra's own groups, such as the launchers")
            add("-sc", "--shell-completion", action="store_true", help='eval "$(%(prog)s -sc install=bash)"')
            add("--version", action="version", version=f"identity-eval {version('identity-eval')}")
        case "analyse":
            add("directory", metavar="DIR", type=Path)
            add("--rubrics-only", metavar="A,B", help="run only these scorers and keep the other scores")
        case "follow_up":
            add("run", metavar="RUN", help="the run's folder")
            add("--json", action="store_true", help="print one JSON object")
            written = (
                "the breaks, as scenarios for lane.also" if command == "explain" else "the repaired prompt"
            )
            add("--out", metavar="FILE", help=f"where to write {written}")
        case "compare":
            add("directories", metavar="DIR", nargs="+", help="run, sweep or output folders")
        case "calibrate":
            add("file", metavar="FILE", help="labelled texts, or the word `examples` for the shipped set")
            add("--rubric", metavar="NAME", required=True, help="a scorer: hedge, mcadams/agency, ...")
            add("--scale", nargs=2, type=float, default=(0, 1), metavar=("LOW", "HIGH"), help="of the labels")
            add("--runs", metavar="DIR", type=Path, help="where a sheet's runs are (default: output_dir)")
            add("--json", action="store_true", help="print one JSON object")
        case "sheet":
            add("directory", metavar="DIR", type=Path)
            add("--rubric", metavar="NAME", required=True, help="the scorer whose texts are to be coded")
            add("--out", metavar="FILE", type=Path, help="where to write the CSV file")
            add("--rows", metavar="N", type=int, default=200, help="the most conversations (default 200)")
            add("--each-rating", action="store_true", help="a row for each rating, not for each conversation")
        case "seal":
            add("file", metavar="FILE", type=Path)
            return parser
        case "ui":
            add("--port", type=int, default=5000)
    add("overrides", metavar="key=value", nargs="*", default=[], help="config overrides")
    add("--config", metavar="FILE", type=Path, help="your own YAML file of settings, such as thresholds")
    folder = ("-cd", "--config-dir", "-cp", "--config-path")
    add(*folder, metavar="DIR", action="append", help="a folder of your own config groups")
    add("-cn", "--config-name", metavar="NAME", help="the same as --config DIR/NAME.yaml")
    return parser


def _fail(message: str, code: int) -> int:
    from identity_eval.core.text.secrets import hide_credentials
    from identity_eval.report.terminal import say

    say(f"identity-eval: {hide_credentials(message)}", error=True)
    return code
