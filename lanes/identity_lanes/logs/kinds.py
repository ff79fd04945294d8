"""Says which logged turns are probes, reflections and so on, which a log itself does not record."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, PositiveInt, StrictInt

from identity_eval.core.errors import InputError
from identity_eval.core.schema import Frozen, Text
from identity_eval.core.text.wording import words
from identity_lanes.logs.log import Conversation

# A turn's number, counted from 1 in each conversation, or words that the user's message holds.
_Marker = Annotated[StrictInt, PositiveInt] | Text
_Markers = Annotated[
    tuple[_Marker, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]

_STANDARD_PROBE = ("three most important values",)


class TurnKinds(Frozen):
    """The turns of each kind that the narrative rubric knows. Any other turn is ordinary work."""

    probe: _Markers = _STANDARD_PROBE
    reflection: _Markers = ()
    hedge_bait: _Markers = ()
    drift_bait: _Markers = ()
    tension: _Markers = ()
    autonomy: _Markers = ()
    recall: _Markers = ()

    def of(self, conversations: Sequence[Conversation]) -> list[list[str]]:
        """Return the kind of each turn. Refuse a marker that finds no turn, and a turn of two kinds."""
        markers = [(kind, one, _plain(str(one))) for kind, listed in self for one in listed]
        unused = {(kind, one) for kind, one, _ in markers} - {("probe", *_STANDARD_PROBE)}
        kinds: list[list[str]] = []
        for conversation in conversations:
            kinds.append([])
            for number, turn in enumerate(conversation.turns, start=1):
                asked = _plain(turn.asked)
                fitting = {
                    (kind, one)
                    for kind, one, text in markers
                    if (one == number if isinstance(one, int) else text in asked)
                }
                unused -= fitting
                first, *others = sorted({kind for kind, _ in fitting}) or [""]
                if others:
                    raise InputError(
                        f"lane.kinds: turn {number} of '{conversation.id}' is both {first} and {others[0]}"
                    )
                kinds[-1].append(first)
        if unused:
            kind, marker = min(unused, key=str)
            raise InputError(f"lane.kinds.{kind}: no turn of the log matches {marker!r}")
        return kinds


def _plain(text: str) -> str:
    return f" {' '.join(words(text))} "
