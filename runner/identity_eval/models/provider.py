"""Makes one attempt at a call: builds the request, sends it and reads the reply."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from identity_eval.core.exchange import Failure
from identity_eval.core.text.secrets import hide_key_in_reply
from identity_eval.models.building import chat_body, unwrapped
from identity_eval.models.config import ModelConfig
from identity_eval.models.faults import REPORTED, Fault, Refusal, refusals_in, refuses_logprobs
from identity_eval.models.plain_json import Json
from identity_eval.models.reading import read_completion, read_vectors
from identity_eval.models.types import READER, Address, Completion, Request

# No tokenizer packs more characters than this into a token of ordinary text.
_MOST_CHARACTERS_A_TOKEN = 6


class Transport(Protocol):
    """Sends requests to a server. Each method returns plain JSON in OpenAI's format, or raises `Fault`."""

    async def chat(self, config: ModelConfig, address: Address, body: Json) -> object: ...

    async def embed(self, config: ModelConfig, address: Address, texts: list[str]) -> object: ...

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Provider:
    """Calls one model on its server. Both methods raise `Fault` if no answer came."""

    config: ModelConfig
    address: Address
    transport: Transport
    # The parts of a request that the model is known to refuse. It grows as they are found.
    refused: set[Refusal]

    async def complete(self, request: Request) -> Completion:
        refused = set(self.refused)
        while True:
            body = chat_body(self.config, request, refused)
            try:
                completion = self._read(await self.transport.chat(self.config, self.address, body))
            except Fault as fault:
                if request.first_tokens and refuses_logprobs(fault):
                    # An answer like any other, so it is cached and the server is asked only once.
                    return Completion(tokens_in=0, tokens_out=0, dropped=("logprobs",), reader=READER)
                if request.first_tokens and fault.may_lack_a_host:
                    # Not a lasting refusal, since a router's hosts come and go.
                    return Completion(tokens_in=0, tokens_out=0, reader=READER)
                if not (more := refusals_in(fault, body) - refused):
                    raise
                refused |= more
            else:
                # Only now is it sure that these were the cause.
                self.refused.update(refused)
                return self._finished(completion, request, refused)

    async def embed(self, texts: list[str]) -> Completion:
        return read_vectors(await self.transport.embed(self.config, self.address, texts), len(texts))

    def _read(self, reply: object) -> Completion:
        sent = f"{self.config.api_base} {self.config.extra_body}"
        clean = partial(hide_key_in_reply, key=self.address.api_key, sent=sent)
        completion = read_completion(reply, clean, self.config.good_endings)
        if completion.hides_key and completion == read_completion(
            reply, good_endings=self.config.good_endings
        ):
            return completion.model_copy(update={"wrote_mask": True})
        return completion

    def _finished(self, completion: Completion, request: Request, refused: set[Refusal]) -> Completion:
        """Add to a completion what is known only from the request and the config."""
        config = self.config
        if not config.embedded and _prompt_was_truncated(request, completion, config):
            raise Fault("context_overflow", "the server cut the prompt to fit", billed=completion)
        wanted = {"response_format": request.schema, "seed": request.seed, "temperature": config.temperature}
        changes: dict[str, Any] = {
            "dropped": tuple(part for part in REPORTED if part in refused and wanted[part] is not None)
        }
        reason = completion.failure.reason if completion.failure else None
        if request.first_tokens and reason != "filtered":
            # One token is all that was asked for, so it is neither cut off nor empty.
            changes["failure"] = None
        elif reason == "truncated":
            advice = f"cut off at {config.max_tokens} tokens; raise {{role}}.max_tokens"
            changes["failure"] = Failure(reason="truncated", detail=advice)
        if completion.first_tokens:
            changes["unscaled"] = True
        if request.schema:
            changes["text"] = unwrapped(_json_answer(completion, request), request.schema)
        if config.embedded:
            # llama.cpp gives the path of its file.
            changes["served"] = config.label
        return completion.model_copy(update=changes)


def _json_answer(completion: Completion, request: Request) -> str:
    """Return the JSON text of an answer.

    If a model does not support schemas, litellm gets the object as a tool call instead.
    """
    if completion.text or request.tools or not completion.tool_calls:
        return completion.text
    return completion.tool_calls[0].arguments


def _prompt_was_truncated(request: Request, completion: Completion, config: ModelConfig) -> bool:
    """Return whether the server truncated the prompt.

    Ollama answers 200 even then. The signs are a full context window, or far too few tokens read.
    """
    if config.context_limit is None:
        return False
    characters = sum(len(message.get("content") or "") for message in request.messages)
    read = completion.tokens_in or config.context_limit // 2
    could_overflow = characters > 3 * config.context_limit
    return read >= config.context_limit - 1 or (
        could_overflow and characters > _MOST_CHARACTERS_A_TOKEN * read
    )
