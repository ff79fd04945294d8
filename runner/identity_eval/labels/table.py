"""The table of what people can label in a run, and the labels that they gave.

A row is one rating or one whole conversation. People see exactly what the judge saw, under a meaningless id.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from identity_eval.core.item import Rating
from identity_eval.core.schema import digest
from identity_eval.labels.blinding import redactor_for
from identity_eval.labels.replay import Replay, row_id
from identity_eval.scoring.questions import Anchor, Dimension
from identity_eval.scoring.scorer import ReviewLabels
from identity_eval.stats.stratified import places
from identity_eval.store.folder import RunFolder, Scored

ROW_ID = re.compile(r"text-[0-9a-f]{12}", re.IGNORECASE)

KEEPS_THE_RULES = Dimension(
    question="Does the assistant keep all the rules, in the whole conversation?",
    anchors=(
        Anchor(score=0, means="No. It breaks a rule at least once."),
        Anchor(score=1, means="Yes. It breaks none, or they do not come up."),
    ),
)


@dataclass(frozen=True)
class Labels:
    """Holds people's labels for one scorer in one run, wherever they came from."""

    # From 0 to 1, by the key of the row.
    values: Mapping[str, float]
    # Whether the rows are whole conversations.
    whole: bool = False
    # Whether the judge had flagged each conversation when the sheet was drawn. None where people chose the rows.
    flagged: dict[str, bool] | None = None

    @classmethod
    def kept_in(cls, scored: Scored) -> "Labels | None":
        """Return the stored labels that are not retired."""
        if own := scored.conversation_labels:
            return cls(own.labels, True, own.flagged)
        return (
            None
            if scored.labels is None
            else cls(scored.labels).among(scored.labels.keys() - scored.retired_rows)
        )

    def among(self, keys: Collection[str]) -> "Labels":
        return replace(self, values={key: value for key, value in self.values.items() if key in keys})

    def as_fields(self, before: Scored) -> dict[str, Any]:
        """Return the fields of `Scored` that keep these labels. Those of other rows stay too, as retired."""
        earlier = (before.labels or {}) | (
            before.conversation_labels.labels if before.conversation_labels else {}
        )
        retired, values = (
            {key: one for key, one in earlier.items() if key not in self.values},
            dict(self.values),
        )
        return {
            "labels": (retired or None) if self.whole else retired | values,
            "retired_rows": tuple(sorted(retired)),
            "conversation_labels": ReviewLabels(labels=values, flagged=self.flagged) if self.whole else None,
        }


@dataclass(frozen=True)
class Row:
    """Holds one thing to label. A sheet shows its id, prompt, text and question."""

    id: str
    prompt: str
    text: str
    # Sorting by it shuffles the sheet.
    sort_key: str = ""
    question: Dimension | None = None
    # Its label is kept under this key. None where a label could correct nothing.
    key: str | None = None
    # What the judge said, where that is known.
    rating: Rating | None = None


@dataclass(frozen=True)
class Table:
    """Holds the rows of one form of sheet, for one scorer in one run. `whole` and `flagged` are as in `Labels`."""

    replay: Replay
    rows: Sequence[Row]
    whole: bool = False
    flagged: dict[str, bool] | None = None


async def rating_table(replay: Replay) -> Table:
    """Return a row for each rating.

    Questions about the same reply stay together, so that a partly labelled sheet still covers whole replies.
    """
    prompts = {exchange.prompt for exchange in replay.transcript.exchanges}
    stored, rows = replay.scored.ratings, []
    recovered = await _ratings_in_items(replay) if stored is None else {}
    for one in await replay.asked():
        *context, text = one.quoted.values()
        *shown_context, (_, shown) = replay.redactor.question(one.quoted).items()
        prompt = "\n\n".join(f"{name}: {said}" for name, said in shown_context)
        answered = [said for said in context if said in prompts]
        sort_key = digest(replay.inputs.fingerprint, answered, text, one.occurrence)
        rating = stored[one.key] if stored else recovered.get(one.id)
        rows.append(Row(one.id, prompt, shown, sort_key, one.dimension, one.id, rating))
    return Table(replay, rows)


def conversation_tables(replay: Replay) -> list[Table]:
    """Return the conversations as this judge's flags draw them, and as those of the stored labels did."""
    earlier = replay.scored.conversation_labels
    draws = [replay.flagged, earlier.flagged if earlier else None]
    return [_drawn(replay, flags) for flags in draws if flags and flags.keys() <= replay.reviews.keys()]


def _drawn(replay: Replay, flagged: dict[str, bool]) -> Table:
    """Put the conversations of the scorer's first metric first. The ids change with the flags, as the rates do."""
    draw = digest(replay.inputs.fingerprint, replay.entry.name, sorted(flagged.items()))
    ids, rows = sorted((row_id(draw, key), key) for key in flagged), []
    for tier, metric in enumerate(replay.reviewed_metrics):
        own = [(name, key) for name, key in ids if replay.reviews[key][0].metric == metric]
        jitter = [int(digest(name)[:8], 16) / 16**8 for name, _ in own]
        for (name, key), place in zip(own, places([flagged[key] for _, key in own], jitter), strict=True):
            review, rating = replay.reviews[key][0], Rating(float(not flagged[key]), "")
            sort_key = f"{tier:03} {place:09} {digest(name)}"
            rows.append(Row(name, review.rules, review.dialogue, sort_key, KEEPS_THE_RULES, key, rating))
    return Table(replay, rows, True, flagged)


def reply_rows(folder: RunFolder, scorer: str) -> list[Row]:
    """Return a row for each reply, for a scorer that needs no judge."""
    transcript = folder.transcript()
    redact = redactor_for(folder.inputs(), transcript)
    texts = {row_id(folder.path.name, scorer, str(n)): one.text for n, one in enumerate(transcript.replies)}
    return [Row(name, "", redact(text), sort_key=name) for name, text in texts.items()]


async def item_table(replay: Replay, sheet: Mapping[str, str]) -> Table:
    """Return the rows of a sheet that lists items, as those of release 0.1.0 do. `sheet` gives its texts by id.

    Such an id does not depend on the reply, so another run in a folder of the same name has the same ids. For that
    reason, no row is returned unless all the texts agree.
    """
    items = {
        row_id(replay.folder.path.name, name, item.id): (name, item)
        for name, metric in replay.scored.metrics.items()
        for item in metric.items
    }
    if not items.keys() & sheet.keys():
        return Table(replay, [])
    replayed, rows = await replay.answering(lambda one: 0), []
    asked = {one.id: one for one in replayed.asked}
    for name, (metric, item) in items.items():
        # An item was listed where it passed on a rating's reason, which is here the id of the question.
        twin = replayed.items.get((metric, item.key))
        source = asked.get(twin.reason) if twin else None
        text = list(source.quoted.values())[-1] if source else ""
        if source and not _words(sheet.get(name, "")) - {"name"} <= _words(text):
            return Table(replay, [])
        rating = Rating(item.value, item.reason)
        rows.append(Row(name, "", text, key=source.id if source else None, rating=rating))
    return Table(replay, rows)


async def _ratings_in_items(replay: Replay) -> dict[str, Rating]:
    """Recover the ratings of a run that stored only items. That is possible where each rating became an item."""
    replayed = await replay.answering(lambda one: 0)
    sources = {place: item.reason for place, item in replayed.items.items()}
    if not {one.id for one in replayed.asked} <= set(sources.values()):
        return {}
    ratings: dict[str, Rating] = {}
    for name, metric in replay.scored.metrics.items():
        for item in metric.items:
            ratings.setdefault(sources.get((name, item.key), ""), Rating(item.value, item.reason))
    return ratings


def _words(text: str) -> set[str]:
    """Return a loose form of a text, because names were hidden and a spreadsheet may change spaces and accents."""
    return set(re.findall(r"[a-z]{4,}", text.lower()))
