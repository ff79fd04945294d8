"""Reading what the command prints and stores, by its documented formats alone."""

import io
import json
import re
from contextlib import redirect_stdout, suppress

import pytest
import yaml

from identity_eval.api import main
from identity_eval.core.sealing import opened


def read_json(path):
    return json.loads(opened(path.read_bytes(), path))


def run_folders(output_dir):
    return sorted(path.parent for path in output_dir.glob("*/inputs.json"))


def scorers_in(folder):
    """Each scorer's version, and its metrics with their items."""
    files = [folder / "scores.json", folder / "judge.scores.json"]
    return {name: one for file in files if file.exists() for name, one in read_json(file)["scorers"].items()}


def as_shown(result):
    """The result with the outcomes that its release showed. In a voided run, it stored "held" for "not shown"."""
    if any(gate.get("voids_the_run") for gate in result.get("gates", {}).values()):
        for rule in result.get("rules", ()):
            rule["outcome"] = rule["outcome"].replace("held", "not shown")
    return result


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
    """Each flag in the command's help, with the number of values that it needs."""
    options = printed(*command.split(), "--help").partition("\noptions:")[2]
    flags = {}
    for spellings in re.findall(r"^  (-\S+(?: \S+)*)", options, re.MULTILINE):
        # Some versions of Python show the values only after the last spelling.
        values = len(re.sub(r"\[.*\]", "", spellings.split(", ")[-1]).split()) - 1
        flags |= {spelling.split()[0]: values for spelling in spellings.split(", ")}
    return flags


def versions_in(folder):
    return {name: one["version"] for name, one in scorers_in(folder).items()}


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
