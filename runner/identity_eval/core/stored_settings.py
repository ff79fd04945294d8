"""Turns settings into what may be stored, shown or hashed: each private value gives way to its variable's name."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from omegaconf import OmegaConf

from identity_eval.core import private
from identity_eval.core.exchange import SECRET_MASK
from identity_eval.core.private import REFERENCE, TAG
from identity_eval.core.schema import digest
from identity_eval.core.text.model_output import well_formed
from identity_eval.core.text.secrets import credentials, values_of

T = TypeVar("T")

# These settings say what was measured, or how the command runs. In any other, a variable's value is private.
_PUBLIC = re.compile(
    r"(?!(?:model|judge|user|writer|arm|lane|rubric)\b).*"
    r"|(?:model|judge|user|writer|arm\.(?:switch_to|embedding))\.(?!api_base|extra_body).*"
    r"|(?:arm|lane|rubric)\.(?:name|_target_|gates\..*)"
    r"|arm\.(?:model|version|switch_to|api_key_env|factory|state_dir|watch|timeout)|lane\.(?:run|teaching_path)"
)
_URL_KEYS = ("api_base", "url")
_URL = re.compile(r"((?:\w+://|\$\{)[^/]*)([^?#]*)(.*)", re.DOTALL)
# Any other part of a URL's path may be a token.
_PUBLIC_SEGMENT = re.compile(
    r"|v\d{1,2}(?:alpha|beta)?|api|openai|anthropic|chat|completions|(?:agent|message|session|conversation|thread)s?"
    rf"|.*(?:\{{\{{|\$\{{|{TAG.pattern}).*"
)
_HIDDEN_SEGMENT = re.compile(f"hidden({TAG.pattern})")
_DECODED = re.compile(r"\$\{oc\.decode:(.*)\}", re.DOTALL)
# What releases up to 0.3.0 stored for a secret.
_EARLIER_STAND_IN = re.compile(r"<secret [0-9a-f]{8}>")


def note_private(path: Sequence[str], value: Any, named: str) -> None:
    """Note that the setting at this path came from variables. `named` has their names in the place of their values."""
    if _PUBLIC.fullmatch(".".join(path)):
        return

    def note(key: str, one: Any) -> None:
        if one not in (None, "", {}, []):
            private.stored_forms[key, _spelling(one)] = named

    # A decoded value may be a whole mapping, whose parts can be moved elsewhere.
    _each_setting(value, path[-1].rpartition(".")[2], note)
    for variable in REFERENCE.findall(named):
        private.shown_forms.update(dict.fromkeys(values_of(variable, 1), private.reference(variable)))
    if path[-1] in _URL_KEYS and (url := _URL.fullmatch(str(value))):
        _hide_in_messages(url[2])


def without_secrets(settings: T) -> T:
    """Return settings as a config stores and shows them."""
    return _masked(settings, is_tagged=False)


def fingerprinted(settings: T) -> T:
    """Return settings as they are hashed and compared. A tag after a variable's name tells its values apart."""
    return _masked(settings, is_tagged=True)


def with_variables(stored: Any, path: tuple[str, ...] = ()) -> Any:
    """Undo `without_secrets`. A private value that cannot be read again stays as it is stored."""
    if isinstance(stored, dict):
        return {key: with_variables(one, (*path, str(key))) for key, one in stored.items()}
    if isinstance(stored, list):
        return [with_variables(one, path) for one in stored]
    if not isinstance(stored, str):
        return stored
    named = _with_hidden_parts(stored)
    variables = REFERENCE.findall(named)
    if not variables or not all(variable in os.environ for variable in variables):
        return named
    value = REFERENCE.sub(lambda found: os.environ[found[1]], named)
    if to_decode := _DECODED.fullmatch(value):
        value = decoded(to_decode[1])
    note_private(path, value, named)
    return value


def decoded(text: str | None) -> Any:
    """Return what `oc.decode` makes of the text."""
    value = OmegaConf.create({"text": text, "value": "${oc.decode:${text}}"})["value"]
    return OmegaConf.to_container(value) if OmegaConf.is_config(value) else value


def _with_hidden_parts(stored: str) -> str:
    """Put back the parts of a URL that were put aside, and name the variable behind an earlier release's stand-in."""
    stored = _HIDDEN_SEGMENT.sub(lambda found: private.taken_back(found[1]) or found[0], stored)
    for variable in os.environ if _EARLIER_STAND_IN.search(stored) else ():
        value = os.environ[variable].strip()
        for part in values_of(variable):
            stand_in = f"<secret {digest(well_formed(part))[:8]}>"
            stored = stored.replace(value.replace(part, stand_in), private.reference(variable))
    return stored


def lacking(setting: object) -> str | None:
    """Say what a stored setting needs before it can be used. Return None if it has all of its private values."""
    if unset := [name for name in REFERENCE.findall(str(setting)) if name not in os.environ]:
        return f"the environment variable {unset[0]}"
    is_lost = (
        TAG.search(str(setting)) or _EARLIER_STAND_IN.search(str(setting)) or "${oc.env:" in str(setting)
    )
    return "a private value that this machine does not have" if is_lost else None


def _masked(settings: T, is_tagged: bool) -> T:
    known = sorted(credentials().items(), key=lambda pair: -len(pair[0]))

    def mask(key: str, value: Any) -> Any:
        named = private.stored_forms.get((key, _spelling(value))) if private.stored_forms else None
        if named is None and isinstance(value, str):
            named = value
            if _EARLIER_STAND_IN.search(value):
                named = _with_hidden_parts(value)
                value = REFERENCE.sub(lambda found: os.environ.get(found[1], ""), named)
            # A shell may have filled a variable in, or a plug-in may have moved its value to another key.
            for secret, shown in known if key != "name" else ():
                named = named.replace(secret, shown) if REFERENCE.fullmatch(shown) else named
        if named is None:
            return None
        suffix = private.tag(_spelling(value)) if is_tagged and named != value else ""
        return (_with_private_path(named) if key in _URL_KEYS else named) + suffix

    return cast(T, _each_setting(settings, "", mask))


def _with_private_path(text: str) -> str:
    if not (url := _URL.fullmatch(text)):
        return text
    _hide_in_messages(url[2])
    segments = (
        one if _PUBLIC_SEGMENT.fullmatch(one) else f"hidden{private.put_aside(one)}"
        for one in url[2].split("/")
    )
    return url[1] + "/".join(segments) + url[3]


def _hide_in_messages(path: str) -> None:
    for segment in path.split("/"):
        if not _PUBLIC_SEGMENT.fullmatch(segment):
            # A short part may well be a word of the message too.
            before = "" if len(segment) >= 8 else "/"
            private.shown_forms.setdefault(before + segment, before + SECRET_MASK)


def _spelling(value: Any) -> str:
    """Return a value as text that stays the same when a schema validates it."""
    return str(value).strip().rstrip("/").removesuffix(".0")


def _each_setting(node: Any, key: str, change: Callable[[str, Any], Any]) -> Any:
    """Apply a change to each value, with the last part of its key. Where that gives None, go on to its parts."""
    if (changed := change(key, node)) is not None:
        return changed
    if isinstance(node, dict):
        return {name: _each_setting(one, str(name).rpartition(".")[2], change) for name, one in node.items()}
    if type(node) in (list, tuple):
        return type(node)(_each_setting(one, key, change) for one in node)
    return node
