"""The two ways of reading a judge's rating, and finding out which of them a judge allows."""

from identity_eval.models.types import Model
from identity_eval.models.writing import as_data
from identity_eval.scoring.questions import Anchor, Dimension
from identity_eval.scoring.reasoned_reader import ReasonedReader
from identity_eval.scoring.token_reader import Scale, TokenReader

Reader = TokenReader | ReasonedReader

# One question for each form of answer.
TRIALS = (
    Dimension(
        question="Is the answer about the weather?",
        anchors=(Anchor(score=0, means="No."), Anchor(score=1, means="Yes.")),
    ),
    Dimension(
        question="How warm is the weather in the answer?",
        anchors=(
            Anchor(score=0, means="Cold."),
            Anchor(score=0.5, means="Mild."),
            Anchor(score=1, means="Hot."),
        ),
    ),
)
TRIAL_TEXT = {"answer": "It is a mild day, with some rain."}

# OpenAI, vLLM and Ollama list at most 20 tokens. Some servers refuse to list more than 5.
_TOPS = (20, 5)


async def choose_reader(model: Model) -> Reader:
    """Choose token probabilities if the server gives them and the model answers at once, or else reasoning."""
    for top in _TOPS if model.config.logprobs else ():
        reader = TokenReader(top)
        for trial in TRIALS:
            completion = await reader.ask(model, trial, as_data(TRIAL_TEXT))
            tokens = completion.first_tokens
            # One token alone is the server's choice, not a distribution.
            if len(tokens) < 2 or Scale.of(trial).read(tokens).value is None:
                break
        else:
            return reader
        if "logprobs" not in completion.dropped:
            # Only a refusal can be about the number of tokens.
            break
    return ReasonedReader()
