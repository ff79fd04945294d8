"""Hides API keys in what is stored and shown, without changing the words that are measured."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar, cast

from identity_eval.core.exchange import KEY_MASK, SECRET_MASK, Reply
from identity_eval.core.schema import digest, flatten
from identity_eval.core.text.model_output import well_formed

T = TypeVar("T")

_MAY_BE_SECRET = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSPHRASE)(?:_|$)", re.IGNORECASE)
# SORT_KEY and STOP_TOKEN are settings, but these names are not.
_SURELY_SECRET = re.compile(r"(?:API_?(?:KEY|TOKEN)|SECRET(?:_\w*KEY)?|PASSWORD|PASSPHRASE)$", re.IGNORECASE)
_SHORTEST_SECRET = 6
_AFTER_A_SCHEME = re.compile(rf"(?:Bearer|Basic|Token) +(\S{{{_SHORTEST_SECRET},}})", re.IGNORECASE)
# What a reply could say by chance, as with the placeholders "not-needed", "ollama" and "12345678".
_WORDING = re.compile(r".{0,7}|[A-Za-z _'-]{,15}|[\d.,]{,15}")
_RANDOM = re.compile(r"(?=\S{16,}\Z)(?:(?=.*\d)(?=.*[A-Za-z])|(?>.*?[a-z][A-Z]){4}|sk[-_])")
# People break a long name into words, and put no long number in it.
_KEY_AS_NAME = re.compile(r"[A-Za-z0-9]{20}|(?:\d\D*+){6}|\Ask_")
_READ_BY_CONFIG = re.compile(r"oc\.env:\W*(\w+)")
_NAMES_A_SECRET = re.compile(r"auth|key|token|secret|pass", re.IGNORECASE)
# These settings say what was measured. A model's name or a commit can look as random as a key.
_DESCRIBES_THE_RUN = re.compile(r"(?:name|version|path|dir|api_base|experiment|baseline|^arm\.url)$")
STAND_IN = re.compile(r"<secret [0-9a-f]{8}>")

# Variables that config names as holding keys, whatever they are called.
secret_variables: set[str] = set()


def hide_secrets(text: str) -> str:
    """Hide every value that may be a secret. This is for messages, where hiding too much does no harm."""
    return _hidden(text, (value for _, value in _candidates()))


def hide_credentials(reply: str) -> str:
    """Hide only the secrets that no reply could contain by chance. This is for replies, which are scored."""
    return _hidden(reply, _credentials())


def masked(reply: Reply) -> Reply:
    """Hide credentials in every part of an agent's reply, and keep its unmasked text for checks in code."""
    parts = reply.model_dump()
    clean, hidden = _within(parts, well_formed), _within(parts, partial(_hidden, secrets=_credentials()))
    if hidden == clean:
        return reply.model_validate(clean)
    return reply.model_validate(hidden | {"has_secret": True, "unmasked": clean["text"]})


def with_masked_key(reply: Reply, variable: str | None) -> Reply:
    """Mark a reply in which a model's key was masked, and give it its unmasked text if the key is still set."""
    if variable is None:
        return reply
    key = os.environ.get(variable, "").strip()
    unmasked = reply.text.replace(KEY_MASK, key) if key else None
    return reply.model_copy(update={"has_secret": True, "unmasked": unmasked})


def hide_key(message: str, key: str | None) -> str:
    """Hide an API key in a message. Some servers repeat the key in an error."""
    return message.replace(key, KEY_MASK) if key and len(key) >= _SHORTEST_SECRET else message


def hide_key_in_reply(reply: str, key: str | None) -> str:
    return well_formed(
        hide_key(reply, key) if key and key in reply and not _WORDING.fullmatch(key) else reply
    )


def is_pasted_key(variable: str) -> bool:
    """Return whether a value that was given as a variable's name is more likely the key itself."""
    if variable in os.environ:
        return False
    is_expanded = any(value == variable and not _WORDING.fullmatch(value) for _, value in _candidates())
    return is_expanded or bool(_KEY_AS_NAME.search(variable))


def note_secret_variables(config: dict[str, Any]) -> None:
    """Remember each variable from which an unresolved config takes a secret, whatever the variable is called."""
    for key, written in flatten(config).items():
        for name in () if _DESCRIBES_THE_RUN.search(key) else _READ_BY_CONFIG.findall(str(written)):
            # Path.exists raises an error on a value as long as some tokens are.
            values = (one for one in _values_of(name) if not os.path.exists(one))  # noqa: PTH110
            if any(map(_RANDOM.match, values)) or _NAMES_A_SECRET.search(key):
                secret_variables.add(name)


def without_secrets(settings: T) -> T:
    """Return settings as they are stored. Each credential becomes a stand-in, which holds a short hash of it."""
    secrets = _credentials()
    return (
        cast(T, _within(settings, partial(_hidden, secrets=secrets, mask=_stand_in))) if secrets else settings
    )


def with_secrets(settings: T) -> T:
    """Undo `without_secrets`. A stand-in stays if no environment variable holds its secret."""
    if not STAND_IN.search(str(settings)):
        return settings
    held = [
        (name, value)
        for name in os.environ
        for value in _values_of(name)
        if _stand_in(value) in str(settings)
    ]
    secret_variables.update(name for name, _ in held)
    values = {_stand_in(value): value for _, value in held}
    return cast(T, _within(settings, partial(STAND_IN.sub, lambda found: values.get(found[0], found[0]))))


def _stand_in(secret: str) -> str:
    return f"<secret {digest(well_formed(secret))[:8]}>"


def _candidates() -> Iterator[tuple[str, str]]:
    for name in os.environ:
        if name in secret_variables or _MAY_BE_SECRET.search(name):
            yield from ((name, value) for value in _values_of(name))


def _values_of(variable: str) -> Iterator[str]:
    value = os.environ.get(variable, "").strip()
    if len(value) >= _SHORTEST_SECRET:
        yield value
    # A variable may hold a whole header, of which a server repeats only the token.
    if header := _AFTER_A_SCHEME.fullmatch(value):
        yield header[1]


def _credentials() -> list[str]:
    return [value for name, value in _candidates() if _is_credential(name, value)]


def _is_credential(name: str, value: str) -> bool:
    if name in secret_variables or _SURELY_SECRET.search(name):
        return not _WORDING.fullmatch(value)
    return bool(_RANDOM.match(value))


def _within(value: Any, change: Callable[[str], str]) -> Any:
    """Apply a change to each text in the data. A number becomes text only if the change alters it."""
    if isinstance(value, dict):
        return {_within(key, change): _within(one, change) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_within(one, change) for one in value]
    return value if (changed := change(str(value))) == str(value) else changed


def _hidden(text: str, secrets: Iterable[str], mask: Callable[[str], str] = lambda _: SECRET_MASK) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if secret in text:
            text = text.replace(secret, mask(secret))
    return well_formed(text)
