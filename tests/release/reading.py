"""Reading what the command prints and stores, by its documented formats alone."""

import io
import json
import re
from contextlib import redirect_stdout, suppress
from functools import cache

import pytest
import yaml

from identity_eval.api import main
from identity_eval.scoring.rubric import build_rubric


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def run_folders(output_dir):
    return sorted(path.parent for path in output_dir.glob("*/inputs.json"))


def scorers_in(folder):
    """Each scorer's version, and its metrics with their items."""
    files = [folder / "scores.json", folder / "judge.scores.json"]
    return {name: one for file in files if file.exists() for name, one in read_json(file)["scorers"].items()}


def cache_keys(output_dir):
    return sorted(path.relative_to(output_dir).as_posix() for path in output_dir.glob("cache/**/*.json"))


def printed(*words):
    """The standard output of a command that must succeed."""
    with redirect_stdout(io.StringIO()) as out, suppress(SystemExit):
        code = main([str(word) for word in words])
        assert code == 0, words
    return out.getvalue()


def composed(*words):
    """The config of a command's first cell."""
    return next(yaml.safe_load_all(printed("--cfg", *words)))


def flags_of(command):
    """Each flag in the command's help, with the number of values that it takes."""
    options = printed(*command.split(), "--help").partition("\noptions:")[2]
    flags = {}
    for spellings in re.findall(r"^  (-\S+(?: \S+)*)", options, re.MULTILINE):
        # Some versions of Python show the values only after the last spelling.
        values = len(spellings.split(", ")[-1].split()) - 1
        flags |= {spelling.split()[0]: values for spelling in spellings.split(", ")}
    return flags


def planned_folders(words):
    """Return the names of the run folders that a command would write. Each ends in its fingerprint."""
    return re.findall(r"\S+_seed\d+_[0-9a-f]{10}", printed(*words, "dry_run=true"))


def planned_folder(words):
    return planned_folders(words)[0]


def changed_scorers(study):
    """Return today's version of each scorer that the study did not record at that version."""
    current = _scorer_versions(tuple(study["words"]))
    assert study["versions"].keys() - current.keys() == set(), "A released scorer is gone."
    return {name: version for name, version in current.items() if version != study["versions"].get(name)}


@cache
def _scorer_versions(words):
    return {scorer.name: scorer.version for scorer in build_rubric(composed(*words)["rubric"]["scorers"])}


def leaves(value, path=()):
    """Every plain value in nested data, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {found: leaf for key, child in children for found, leaf in leaves(child, (*path, key)).items()}


def differences(released, current, ignoring=()):
    """The released values that are now missing or different, by path. Additions are no difference."""
    now, found = leaves(current), {}
    for path, old in leaves(released).items():
        new = now.get(path, "(missing)")
        same = new == (pytest.approx(old) if isinstance(old, float) else old)
        if not same and not set(path) & set(ignoring):
            found[path] = (old, new)
    return found


def config_keys(config, prefix=""):
    """The dotted name of every key, at every depth."""
    keys = {f"{prefix}{key}" for key in config}
    for key, value in config.items():
        if isinstance(value, dict):
            keys |= config_keys(value, f"{prefix}{key}.")
    return keys
