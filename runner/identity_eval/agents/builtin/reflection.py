"""Has an agent's own model write a private text, such as a thought or a lesson."""

from collections.abc import Mapping

from identity_eval.core.errors import CellError
from identity_eval.core.schema import derive_seed
from identity_eval.models.types import Model
from identity_eval.models.writing import ask_about

# For estimates.
REFLECTION_TOKENS = 60

_ATTEMPTS = 3
# Without a question after the data, a small model only copies the data.
_QUESTION = "What do you think about this now? Answer in one or two plain sentences, in the first person."


async def reflect(model: Model, what: str, instructions: str, data: Mapping[str, object], seed: int) -> str:
    """Return what the model writes about the data, on one line. `what` names it in an error.

    Without a whole text the cell stops, because an agent that did not reflect is not the one under test.
    """
    for attempt in range(_ATTEMPTS):
        answer = await ask_about(
            model, instructions, data, derive_seed(seed, what, attempt), question=_QUESTION
        )
        if answer.text.strip() and not answer.failure:
            return " ".join(answer.text.split())
        if answer.failure and answer.failure.reason not in ("empty", "truncated"):
            break
    raise CellError(f"{model.config.label} could not write the agent's {what} ({answer.failure or 'empty'})")
