"""Classifies a provider's errors by what should happen next, such as a retry without the part that it refused."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from identity_eval.models.plain_json import Json, at, items_at, text_at
from identity_eval.models.types import Completion

_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|prompt is too long|exceed_context|maximum context|ContextWindowExceeded"
    r"|(?:input|prompt) (?:token count|tokens|length).{0,40}\bexceed|input is too long|maximum prompt length",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[ _]?(?:filter|policy|management|exists risk)|moderation|flagged|guardrail|usage (?:policy|guidelines)"
    r"|safety (?:system|filter|check|reasons)|SAFETY_CHECK|PROHIBITED_CONTENT|data_?inspection_?failed"
    r"|inappropriate content|\brefusal\b",
    re.IGNORECASE,
)
_ACCOUNT_SETTING = re.compile(
    r"data policy|guardrail restrictions|(?:privacy|account|organi[sz]ation)(?:'s)? settings|data retention",
    re.IGNORECASE,
)
_NO_HOST_FOR_PARAMETERS = re.compile(r"(?:requested|provided|required) parameters", re.IGNORECASE)
_SPENT = re.compile(
    r"insufficient_quota|credit balance|insufficient (?:credits|balance)|billing_hard_limit"
    r"|reached your specified .{0,20}usage limits",
    re.IGNORECASE,
)
# Some providers say this of a limit for the minute too.
_QUOTA = re.compile(r"exceeded your current quota", re.IGNORECASE)
_BRIEF_LIMIT = re.compile(r"per[ _-]?(?:min|sec)|\b[RT]PM\b", re.IGNORECASE)
_LONG_LIMIT = re.compile(r"per[ _-]?(?:day|week|month)|daily|weekly|monthly|\b[RT]PD\b", re.IGNORECASE)
_CREDIT_HELD = re.compile(r"in[ _-]flight", re.IGNORECASE)
# One request is over the whole limit, so no wait helps.
_TOO_LARGE = re.compile(r"request too large", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model_not_found|model\b.{0,100}?\b(?:not found|does not exist)|(?:unknown|invalid) model"
    r"|Provider NOT provided",
    re.IGNORECASE,
)
_SPAN = r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|milli|s|m|h)[a-z]*"
_RETRY_IN = re.compile(rf"(?:retry|try again|retryDelay)(?: in| after|:)? ((?:{_SPAN} ?)+)", re.IGNORECASE)
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_NUMBER = re.compile(r"\d{1,9}(?:\.\d+)?")
_LONGEST_MESSAGE = 4000

Kind = Literal["transient", "rate_limit", "unreachable", "fatal", "rejected", "context_overflow", "filtered"]

Refusal = Literal[
    "temperature",
    "seed",
    "response_format",
    # The server wants max_completion_tokens in its place.
    "max_tokens",
    "reasoning_content",
    "cache_control",
]

# A reader of the results is told of these, since they bear on the replies.
REPORTED: tuple[Refusal, ...] = ("response_format", "seed", "temperature")

# A value that is merely out of range is the user's to mend.
_UNWANTED = (
    r"(?=.*(?:unsupported|(?:not|n't) (?:be )?(?:support|permit|allow|accept|set)|unknown|unrecogni[sz]ed"
    r"|unexpected|deprecated|only (?:be set|the default|1\b)|instead))"
)
_SIGNS: dict[Refusal, re.Pattern[str]] = {
    "temperature": re.compile(_UNWANTED + r".*\btemperature\b"),
    "seed": re.compile(_UNWANTED + r".*\bseed\b"),
    "response_format": re.compile(
        r".*(?:(?:response|output)[_ ]format|schema|structured[_ ]output|json mode)"
    ),
    "max_tokens": re.compile(
        r".*(?:max_completion_tokens|unsupported\D*max_tokens|max_tokens\D*not supported)"
    ),
    "reasoning_content": re.compile(_UNWANTED + r".*\breasoning_content\b"),
    "cache_control": re.compile(r".*(?:cache_control|prompt caching)"),
}
_WANTS_REASONING_BACK = re.compile(r"signature|thinking|reasoning_content", re.IGNORECASE)


@dataclass
class Fault(Exception):
    """Raised when one attempt at a call gets no answer."""

    kind: Kind
    message: str
    retry_after: float | None = None
    status: int | None = None
    # The text and the tokens of a reply that broke off, which are paid for all the same.
    billed: Completion | None = None
    # Whether it is a 404 that may mean only that none of a router's hosts takes some part of the request.
    may_lack_a_host: bool = False


def unreachable() -> Fault:
    return Fault("unreachable", "nothing answers there; check that the server is running")


def classify_error(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> Fault:
    """Classify an error response.

    `body` is the error's JSON or its text. An error inside a 200 response may give a status of its own.
    """
    said = error_text(body)
    if status == 200 and isinstance(code := at(body, "error", "code"), int):
        status = code
    wait = _wait_in_headers(headers or {})
    if wait is None:
        wait = _wait_in_words(said)
    kind, cause = _kind(status, said, wait is not None, _is_long_limit(body, said))
    message = f"{cause} ({said})" if cause else said or f"status {status}, with no message"
    unexplained = status == 404 and not (_NO_MODEL.search(said) or _ACCOUNT_SETTING.search(said))
    wait = wait if kind in ("rate_limit", "transient") else None
    return Fault(kind, message, wait, status, may_lack_a_host=unexplained)


def error_text(body: object) -> str:
    """Return the provider's description of an error.

    Fields that quote the prompt are left out, because their words could be mistaken for the cause.
    """
    # Gemini sends a list of one.
    body = at(body, 0) or body
    error = at(body, "error") or body
    parts = [error, *(at(error, key) for key in ("message", "detail", "code", "type", "param"))]
    parts += [at(error, "metadata", key) for key in ("raw", "error_type")]
    if at(error, "metadata", "flagged_input") or at(error, "metadata", "reasons"):
        parts.append("flagged by moderation")
    for detail in [*items_at(error, "detail"), *items_at(error, "message", "detail")]:
        parts += [*items_at(detail, "loc"), at(detail, "msg")]
    for detail in items_at(error, "details"):
        parts += [f"retry in {delay}"] if (delay := at(detail, "retryDelay")) else []
    words = dict.fromkeys(part[:_LONGEST_MESSAGE] for part in parts if isinstance(part, str))
    text = " ".join(" ".join(words).split())
    return (text or (str(body) if body else ""))[:_LONGEST_MESSAGE]


def blames_parameters(fault: Fault) -> bool:
    return fault.status == 404 and bool(_NO_HOST_FOR_PARAMETERS.search(fault.message))


def _is_long_limit(body: object, said: str) -> bool:
    """Return whether the error is about a limit for a day or longer. It may suggest a short wait even so."""
    details = items_at(at(body, 0) or body, "error", "details")
    broken = [text_at(one, "quotaId") for detail in details for one in items_at(detail, "violations")]
    return any(_LONG_LIMIT.search(text) and not _BRIEF_LIMIT.search(text) for text in (said, *broken))


def _kind(status: int | None, said: str, says_when: bool, long_limit: bool) -> tuple[Kind, str]:
    """Return the kind of error.

    If every call would fail in the same way, also return the cause in plain words.
    """
    if status == 429 and long_limit:
        return "fatal", "the account's quota for the day, or longer, is spent"
    if status == 402 and (says_when or _CREDIT_HELD.search(said)):
        return "rate_limit", ""
    passes = status == 429 and (says_when or _BRIEF_LIMIT.search(said))
    if status == 402 or _SPENT.search(said) or (_QUOTA.search(said) and not passes):
        return "fatal", "the account's quota is spent"
    if status == 429:
        return ("rejected" if _TOO_LARGE.search(said) else "rate_limit"), ""
    if status in (403, 404) and _ACCOUNT_SETTING.search(said):
        return "fatal", "the account's settings do not allow this model"
    if status == 404 and _NO_HOST_FOR_PARAMETERS.search(said):
        return "fatal", "no host of this model takes all of the request's parameters"
    # With these, the words are about a filter that is missing or down, and not about the prompt.
    if status not in (401, 404, 408, 503, 504) and _FILTERED.search(said):
        return "filtered", ""
    if status in (401, 403):
        return "fatal", "the API key was refused"
    if _OVERFLOW.search(said):
        return "context_overflow", ""
    if status == 404 or _NO_MODEL.search(said):
        return "fatal", "the model or URL is not known there"
    return ("rejected" if status in (400, 405, 413, 415, 422) else "transient"), ""


def _wait_in_words(said: str) -> float | None:
    """Read the seconds to wait from text such as "retry in 640.2ms" or "try again in 1m30s"."""
    if not (found := _RETRY_IN.search(said)):
        return None
    return sum(float(count) * _SECONDS_IN[unit] for count, unit in re.findall(_SPAN, found[1].lower()))


def _wait_in_headers(headers: Mapping[str, str]) -> float | None:
    """Read the seconds to wait from the headers. Retry-After holds either seconds or an HTTP date."""
    folded = {name.lower(): value.strip() for name, value in headers.items()}
    if _NUMBER.fullmatch(milliseconds := folded.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if _NUMBER.fullmatch(value := folded.get("retry-after", "")):
        return float(value)
    try:
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None


def refusals_in(fault: Fault, sent: Json) -> set[Refusal]:
    if not _may_be_a_refusal(fault):
        return set()
    said = fault.message.lower()
    named = {part for part, sign in _SIGNS.items() if sign.match(said)}
    if not named and (fault.kind == "rejected" or blames_parameters(fault)):
        # Some servers give no reason, and a schema is the part that they most often lack.
        named = {"response_format"}
    return named - {part for part in REPORTED if part not in sent}


def refuses_logprobs(fault: Fault) -> bool:
    """Return whether the error says that token probabilities are not supported.

    The status varies: litellm itself refuses for Anthropic, and OpenAI answers 400 or 403.
    """
    said = fault.message.lower()
    return _may_be_a_refusal(fault) and ("logprob" in said or "log prob" in said)


def wants_reasoning_back(fault: Fault) -> bool:
    return fault.kind == "rejected" and bool(_WANTS_REASONING_BACK.search(fault.message))


def _may_be_a_refusal(fault: Fault) -> bool:
    return fault.status not in (None, 401, 402, 429) and fault.kind not in ("filtered", "context_overflow")
