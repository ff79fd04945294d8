"""Detects that a server refuses one part of a request, so that the request can be sent again without it."""

import re
from typing import Literal

from identity_eval.models.faults import Fault, blames_parameters
from identity_eval.models.plain_json import Json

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
