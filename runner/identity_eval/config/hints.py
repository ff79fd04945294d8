"""What a user who mistyped a setting most likely meant."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hydra.errors import MissingConfigException
from omegaconf.errors import GrammarParseError, InterpolationResolutionError

from identity_eval.config.groups import CONF, GROUPS
from identity_eval.config.overrides import plain_value
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.paths import user_path
from identity_eval.core.schema import flatten, suggestion
from identity_eval.models.types import ROLES

_FILE_GROUPS = ("axis", "contrast", "script")


def unknown_name(error: MissingConfigException, overrides: Sequence[str]) -> str:
    """Explain a group's choice that does not exist, and that may be a file or a model's name."""
    missing = error.missing_cfg_file or ""
    group, _, name = missing.rpartition("/")
    for text in overrides:
        key, _, value = text.partition("=")
        value = value.strip("'\"")
        if key in GROUPS and value and missing in (f"{key}/{value}", value, value.lstrip("/")):
            group, name = key, value
    if group in _FILE_GROUPS and (Path(name).suffix or "/" in name or user_path(name).is_file()):
        return (
            f"{group}= takes the name of a shipped {group}. For a file of your own, write {group}.path={name}"
        )
    if group in GROUPS and name.endswith((".yaml", ".yml")):
        return f"{group}= takes a name. Save your file as DIR/{group}/NAME.yaml, and add --config-dir DIR {group}=NAME"
    if not error.options and group not in ROLES:
        return str(error).splitlines()[0]
    options = [option for option in error.options or () if not option.startswith("_")]
    hint = suggestion(name, options)
    if group in ROLES and not hint:
        hint = f" {group}= takes a provider, and the model's own name goes in {group}.name={name}."
    choices = f" Choose from: {', '.join(options)}" if options else ""
    return f"unknown {group} '{name}'.{hint}{choices}"


def unknown_key(key: str, known: Iterable[str]) -> str:
    hint = suggestion(key, [*GROUPS, *known])
    if key.startswith("hydra.launcher."):
        hint = " Choose a launcher that has it, such as hydra/launcher=joblib"
    return f"unknown key '{key}'.{f' To add it, write +{key}=...' if '.extra_body.' in key else hint}"


def not_a_name(overrides: Sequence[str]) -> str | None:
    """Explain a group that was given null, a number or a truth value. Return None if none was."""
    for group, _, value in (text.partition("=") for text in overrides):
        if group in GROUPS and not isinstance(plain_value(f"{group}={value}"), str):
            no_judge = " To do without one, choose a rubric whose name ends in _code." * (group == "judge")
            return f"{group}={value}: every run has its {group}, so give a name.{no_judge}"
    return None


def bad_reference(error: BaseException) -> str | None:
    """Explain text with a `${` that was not meant to refer to another key. Return None for any other error."""
    for cause in (error, error.__cause__, error.__context__):
        if isinstance(cause, InterpolationResolutionError | GrammarParseError):
            problem = str(cause).splitlines()[0]
            return (
                f"{cause.full_key or 'the config'}: ${{...}} refers to another key, and this one cannot be "
                f"read ({problem}). To keep it as text, put a backslash before it: \\${{...}}"
            )
    return None


def flag_as_override(flag: str, words: Sequence[str]) -> str | None:
    """Explain a flag such as --dry-run, which is a config key here. Return None if no key has its name."""
    name, equals, value = flag.lstrip("-").partition("=")
    path = CONF / "config.yaml"
    defaults = flatten(load_yaml(read_text(path), path))
    key = name.replace("-", "_")
    switch = key.removeprefix("no_")
    switch = switch if switch in defaults else f"{switch}.enabled"
    if isinstance(defaults.get(switch), bool) and not equals:
        return f"write {switch}={str(not key.startswith('no_')).lower()} in place of {flag}"
    if key not in defaults and key.split(".")[0] not in GROUPS:
        return None
    following = words[words.index(flag) + 1 :] if flag in words else []
    value = value or next(iter(following), "VALUE")
    return f"write {key}={value} in place of {flag}"
