"""Knows which values of the settings are private, and what is stored and shown in their place.

A value is private because of where it came from, whatever it looks like. A tag tells two such values apart. It is a
hash with a key that lies outside every output folder, so nobody can check a guess against it.
"""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_state_path

KEY_VARIABLE = "IDENTITY_EVAL_HASH_KEY"

REFERENCE = re.compile(r"\$\{oc\.env:([^{}]+)\}")
# The first part says which key made the tag.
TAG = re.compile(r"<([0-9a-f]{6})\.[0-9a-f]{16}>")

# What is stored for a private setting, by the last part of its key and by its value.
stored_forms: dict[tuple[str, str], str] = {}
# What a message shows in the place of each private value.
shown_forms: dict[str, str] = {}
# The variable behind each value that the config read, public ones too.
variable_of: dict[str, str] = {}


def reference(variable: str) -> str:
    return f"${{oc.env:{variable}}}"


def hide_private(message: str) -> str:
    """Replace each private value in a message. A short one counts only as a word of its own."""
    if not shown_forms:
        return message
    values = sorted((value for value in list(shown_forms) if value in message), key=len, reverse=True)
    # What was put in a value's place is matched first, so that it stays whole.
    pattern = "|".join([REFERENCE.pattern, TAG.pattern, *map(_pattern, values)])
    return re.sub(pattern, lambda found: shown_forms.get(found[0], found[0]), message)


def _pattern(value: str) -> str:
    if len(value) >= 6:
        return re.escape(value)
    return (r"(?<!\w)" if value[0].isalnum() else "") + re.escape(value) + r"(?!\w)"


def tag(value: str) -> str:
    key = os.fsencode(os.environ.get(KEY_VARIABLE) or _own_key(_home()))
    whose, which = (
        hmac.digest(key, text.encode(errors="replace"), "sha256").hex() for text in ("", f":{value}")
    )
    return f"<{whose[:6]}.{which[:16]}>"


def put_aside(value: str) -> str:
    """Keep a private value that no variable holds in the user's own folder, and return its tag."""
    with suppress(OSError):
        _write_once(_home() / tag(value).strip("<>"), value)
    return tag(value)


def taken_back(its_tag: str) -> str | None:
    """Return the value that this user put aside under the tag, if any."""
    with suppress(OSError):
        return (_home() / its_tag.strip("<>")).read_text("utf-8")
    return None


def _home() -> Path:
    return user_state_path("identity-eval") / "private"


@cache
def _own_key(home: Path) -> str:
    key = secrets.token_hex(32)
    try:
        _write_once(home / "hash-key", key)
        return (home / "hash-key").read_text("utf-8")
    except OSError:
        # The next command then reuses nothing, which is safe. This command's workers still share the key.
        return os.environ.setdefault(KEY_VARIABLE, key)


def _write_once(path: Path, text: str) -> None:
    """Write a file that only its owner can read. Of two commands that do so at once, the first wins."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as whole, suppress(FileExistsError):
        whole.write(text.encode(errors="replace"))
        os.link(whole.name, path)


def is_short(value: object) -> bool:
    """Say whether a setting is a number, a word or a variable's name. Longer text may be private."""
    short = rf"[\w.-]{{1,15}}|{REFERENCE.pattern}{TAG.pattern}"
    return isinstance(value, int | float) or bool(isinstance(value, str) and re.fullmatch(short, value))
