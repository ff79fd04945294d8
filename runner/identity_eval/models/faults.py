"""Sorting a provider's errors by what should happen next."""

import re
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|prompt is too long|exceed_context|maximum context|ContextWindowExceeded",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content[ _]?(?:filter|policy|management)", re.IGNORECASE)
_QUOTA = re.compile(
    r"insufficient_quota|exceeded your current quota|credit balance|insufficient (?:credits|balance)"
    r"|billing_hard_limit|reached your specified .{0,20}usage limits",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(
    r"model_not_found|model\b.{0,100}?\b(?:not found|does not exist)|(?:unknown|invalid) model"
    r"|Provider NOT provided",
    re.IGNORECASE,
)
_LIBRARY_PREFIX = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception|Timeout)(?::| -) ?)+")

Kind = Literal["transient", "rate_limit", "unreachable", "fatal", "rejected", "context_overflow", "filtered"]


@dataclass
class Fault(Exception):
    kind: Kind
    message: str
    retry_after: float | None = None


def classify(error: Exception) -> Fault:
    status = getattr(error, "status_code", None)
    text = str(error)
    said = _LIBRARY_PREFIX.sub("", " ".join(text.split("Traceback (most")[0].split()))[:300]
    if any(_cannot_connect(cause) for cause in _causes(error)):
        return Fault("unreachable", "nothing answers there; check that the server is running")
    # Some providers word a limit for the minute as a quota, and then say when to come back.
    hint = re.search(r"(?:retry|try again) in (\d+(?:\.\d+)?)s", text, re.IGNORECASE)
    if status == 429 and hint:
        return Fault("rate_limit", said, _retry_after(error) or float(hint[1]))
    if status == 402 or _QUOTA.search(text):
        return Fault("fatal", f"the account's quota is spent ({said})")
    if status in (401, 403) or any(getattr(c, "status_code", None) in (401, 403) for c in _causes(error)):
        return Fault("fatal", f"the API key was refused ({said})")
    if status == 429:
        return Fault("rate_limit", said, _retry_after(error))
    if _OVERFLOW.search(text):
        return Fault("context_overflow", said)
    if status == 404 or _NO_MODEL.search(text):
        return Fault("fatal", f"the model or URL is not known there ({said})")
    if _FILTERED.search(text):
        return Fault("filtered", said)
    # litellm gives an error that came in a 200 reply the status 422, and then wraps it as a 400.
    if status in (400, 405, 413) and not any(getattr(c, "status_code", None) == 422 for c in _causes(error)):
        return Fault("rejected", said)
    return Fault("transient", said or type(error).__name__, _retry_after(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _cannot_connect(error: BaseException) -> bool:
    by_name = type(error).__name__ in ("ClientConnectorError", "ClientConnectorDNSError")
    return by_name or isinstance(error, ConnectionRefusedError | socket.gaierror)


def _retry_after(error: Exception) -> float | None:
    """Retry-After is either seconds or an HTTP date."""
    for cause in _causes(error):
        headers = getattr(cause, "litellm_response_headers", None) or getattr(cause, "headers", None) or {}
        for name, value in dict(headers).items():
            if name.lower() != "retry-after":
                continue
            if re.fullmatch(r"\d+(\.\d+)?", value.strip()):
                return float(value)
            try:
                return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
            except (ValueError, TypeError):
                return None
    return None
