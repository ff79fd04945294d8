"""Hides API keys in what is stored and shown, without changing the words that are measured."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from identity_eval.core.exchange import KEY_MASK, SECRET_MASK, Reply
from identity_eval.core.private import hide_private, reference, shown_forms, variable_of
from identity_eval.core.text.model_output import well_formed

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

# Variables that config names as holding keys, whatever they are called.
secret_variables: set[str] = set()


def hide_secrets(text: str) -> str:
    """Hide every value that may be a secret. This is for messages, where hiding too much does no harm."""
    return _hidden(hide_private(text), (value for _, value in _candidates()))


def hide_credentials(reply: str) -> str:
    """Hide only the secrets that no reply could contain by chance. This is for replies, which are scored."""
    return _hidden(reply, credentials())


def masked(reply: Reply) -> Reply:
    """Hide credentials in every part of an agent's reply, and keep its unmasked text for checks in code."""
    parts = reply.model_dump()
    clean, hidden = _within(parts, well_formed), _within(parts, partial(_hidden, secrets=credentials()))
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


def hide_key_in_reply(reply: str, key: str | None, sent: str = "") -> str:
    """Hide the model's key, and each private value among the settings that were `sent`, if its server repeats them."""
    reply = hide_key(reply, key) if key and key in reply and not _WORDING.fullmatch(key) else reply
    return _hidden(reply, (value for value in _private_credentials() if value in sent))


def is_pasted_key(variable: str) -> bool:
    """Return whether a value that was given as a variable's name is more likely the key itself."""
    if variable in os.environ:
        return False
    is_expanded = any(value == variable and not _WORDING.fullmatch(value) for _, value in _candidates())
    return variable in variable_of or is_expanded or bool(_KEY_AS_NAME.search(variable))


def credentials() -> dict[str, str]:
    """Return each secret that no text could contain by chance, with what a message shows in its place."""
    held = {value: reference(name) for name, value in _candidates() if _is_credential(name, value)}
    return held | _private_credentials()


def _private_credentials() -> dict[str, str]:
    return {
        value: shown
        for value, shown in list(shown_forms.items())
        if not _WORDING.fullmatch(value.lstrip("/"))
    }


def _candidates() -> Iterator[tuple[str, str]]:
    for name in os.environ:
        if name in secret_variables or _MAY_BE_SECRET.search(name):
            yield from ((name, value) for value in values_of(name))


def values_of(variable: str, shortest: int = _SHORTEST_SECRET) -> Iterator[str]:
    value = os.environ.get(variable, "").strip()
    if len(value) >= shortest:
        yield value
    # A variable may hold a whole header, of which a server repeats only the token.
    if header := _AFTER_A_SCHEME.fullmatch(value):
        yield header[1]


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


def _hidden(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if secret in text:
            text = text.replace(secret, SECRET_MASK)
    return well_formed(text)
