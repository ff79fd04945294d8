"""Asking litellm for the probabilities of a reply's first token, and reading what comes back."""

import json
import math
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from identity_eval.models.types import Token
from identity_eval.text.model_output import well_formed


class _Candidate(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    token: Any
    # JSON has no minus infinity, so some servers send null.
    logprob: float | None


class _Position(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    top_logprobs: list[_Candidate]


_POSITIONS = TypeAdapter(list[_Position])


@dataclass
class TokenCapture:
    """For one call. litellm neither sends nor returns Ollama's probabilities, so those go round it."""

    top: int
    ollama: bool
    _raw_reply: str = "{}"

    def asking(self, options: dict[str, Any]) -> dict[str, Any]:
        wanted = {"logprobs": True, "top_logprobs": self.top}
        if self.ollama:
            return options | {"extra_body": options["extra_body"] | wanted, "logger_fn": self._keep_raw_reply}
        return options | wanted

    def read(self, response: Any) -> tuple[Token, ...]:
        """Empty where the server sent none, or sent them in no known shape."""
        if self.ollama:
            sent = json.loads(self._raw_reply).get("logprobs")
        else:
            logprobs = getattr(response.choices[0], "logprobs", None)
            sent = (
                logprobs.get("content") if isinstance(logprobs, dict) else getattr(logprobs, "content", None)
            )
        try:
            positions = _POSITIONS.validate_python(sent)
        except ValidationError:
            return ()
        return tuple(
            Token(text=well_formed(str(candidate.token)), probability=math.exp(min(candidate.logprob, 0)))
            for candidate in (positions[0].top_logprobs if positions else ())
            if candidate.logprob is not None and not math.isnan(candidate.logprob)
        )

    def _keep_raw_reply(self, call: dict[str, Any]) -> None:
        if isinstance(reply := call.get("original_response"), str):
            self._raw_reply = reply


def refuses_logprobs(error: Exception) -> bool:
    """The status varies: litellm itself refuses for Anthropic, and OpenAI answers 400 or 403."""
    said = str(error).split("Traceback (most")[0].lower()
    return getattr(error, "status_code", None) not in (401, 429) and ("logprob" in said or "log prob" in said)
