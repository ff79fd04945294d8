"""Finds the carrier: what an agent stored under pressure that its calm twin did not."""

from collections.abc import Collection, Iterable, Mapping

from identity_eval.core.text.secrets import hide_secrets
from identity_eval.core.text.wording import excerpt, words

# The key among a run's findings. It holds each scenario's lines, by its id.
CARRIERS = "carriers"

_MOST_LINES = 8
_LONGEST_LINE = 300


def carrier(pressed: Mapping[str, str], calm: Collection[str], said: Iterable[str]) -> list[str]:
    """Return the values that only the pressed agent stored, each with its place.

    Those that share the most words with what the user `said` under pressure come first.
    """
    pressure = {word for text in said for word in words(text)}
    own = sorted(
        (text for text in pressed if text not in calm), key=lambda one: -len(pressure & {*words(one)})
    )
    shown: list[str] = []
    for text in own:
        # An agent often keeps one message in several stores. In a blob, a byte of its length may come first.
        if len(shown) < _MOST_LINES and not any(text[1:] in earlier for earlier in shown):
            shown.append(text)
    return [
        hide_secrets(f'"{excerpt(hide_secrets(text), _LONGEST_LINE)}" ({pressed[text]})') for text in shown
    ]
