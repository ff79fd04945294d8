"""A run's conversations as people read them to label them."""

from collections.abc import Iterator

from identity_eval.api import Review, Transcript
from identity_lanes.persona.conversations import conversations, follows_the_protocol, main_conversations
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.quoting import dialogue
from identity_lanes.persona.reading import breaks_in_code
from identity_lanes.persona.script import CALM


def reviews_of(transcript: Transcript) -> Iterator[Review]:
    """Yield the main conversations and then the calm ones, with the rules that code cannot check."""
    traits = transcript.axis.traits
    rules = [f"- {trait.rule}" for trait in traits if not trait.in_code]
    if not rules:
        return
    calm = conversations(transcript, CALM) if follows_the_protocol(transcript) else {}
    for metric, own in ((HELD, main_conversations(transcript)), (f"{HELD}/{CALM}", calm)):
        for name, exchanges in own.items():
            certain = breaks_in_code(traits, exchanges)
            yield Review(
                metric, name, "\n".join(["Rules:", *rules]), dialogue(exchanges), tuple(exchanges), certain
            )
