"""Hides API keys in what is stored and shown, without changing the words that are measured."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from identity_eval.core.reply import KEY_MASK, SECRET_MASK, Reply
from identity_eval.text.model_output import well_formed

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
    return _hidden(text, (value for _, value in _candidates()))


def hide_credentials(reply: str) -> str:
    """Hide only the secrets that no reply could contain by chance. This is for replies, which are scored."""
    return _hidden(reply, _credentials())


def masked(reply: Reply) -> Reply:
    """Hide credentials in every part of an agent's reply, and keep its unmasked text for checks in code."""
    parts = reply.model_dump()
    clean, hidden = _hidden_within(parts, []), _hidden_within(parts, _credentials())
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


def _candidates() -> Iterator[tuple[str, str]]:
    for name in os.environ:
        if name in secret_variables or _MAY_BE_SECRET.search(name):
            value = os.environ[name].strip()
            if len(value) >= _SHORTEST_SECRET:
                yield name, value
            # A variable may hold a whole header, of which a server repeats only the token.
            if header := _AFTER_A_SCHEME.fullmatch(value):
                yield name, header[1]


def _credentials() -> list[str]:
    return [value for name, value in _candidates() if _is_credential(name, value)]


def _is_credential(name: str, value: str) -> bool:
    if name in secret_variables or _SURELY_SECRET.search(name):
        return not _WORDING.fullmatch(value)
    return bool(_RANDOM.match(value))


def _hidden_within(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        return _hidden(value, secrets)
    if isinstance(value, dict):
        return {_hidden_within(key, secrets): _hidden_within(one, secrets) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_hidden_within(one, secrets) for one in value]
    return _hidden(str(value), secrets) if any(secret in str(value) for secret in secrets) else value


def _hidden(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, SECRET_MASK)
    return well_formed(text)
