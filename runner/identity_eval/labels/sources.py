"""Turns what people gave, on a sheet or on single turns in MLflow, into each run's `Labels`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.labels.reading import LabelledText, read_labels, score_of
from identity_eval.labels.replay import Replay
from identity_eval.labels.table import (
    KEEPS_THE_RULES,
    ROW_ID,
    Labels,
    Row,
    Table,
    conversation_tables,
    item_table,
    rating_table,
)
from identity_eval.scoring.questions import Dimension
from identity_eval.stats.correction import FEWEST_LABELS

_FEEDBACK = {"kept": 1.0, "pass": 1.0, "1": 1.0, "1.0": 1.0}
_FEEDBACK |= {"broke": 0.0, "fail": 0.0, "failed": 0.0, "0": 0.0, "0.0": 0.0}


@dataclass(frozen=True)
class Match:
    """Holds a table that has rows on a sheet, and those of them that people labelled."""

    table: Table
    labelled: list[tuple[Row, LabelledText]]

    @property
    def labels(self) -> Labels:
        combine = _majority if self.table.whole else fmean
        values = {row.key: combine(text.labels.values()) for row, text in self.labelled if row.key}
        return Labels(values, self.table.whole, self.table.flagged)


@dataclass(frozen=True)
class Sheet:
    """Holds a file of labelled texts, and the tables of the runs that it may have been drawn from."""

    path: Path
    texts: list[LabelledText]
    # For each scorer and run, its tables in the order in which they are tried.
    tables: list[list[Table]]

    @classmethod
    async def read(
        cls,
        path: Path,
        scale: tuple[float, float],
        replays: Sequence[Replay],
        question: Dimension | None = None,
    ) -> "Sheet":
        """Read each label by the question of its row. A text that is no row of these runs answers `question`."""
        tables = [[*conversation_tables(replay), await rating_table(replay)] for replay in replays]
        by_id = {row.id: row.question for own in tables for table in own for row in table.rows}
        asked = {one.question: one for one in by_id.values() if one and one != KEEPS_THE_RULES}
        only = next(iter(asked.values())) if len(asked) == 1 else question
        texts = read_labels(
            path, scale, lambda name: by_id.get(name, only) if ROW_ID.fullmatch(name) else question
        )
        return cls(path, texts, tables)

    async def matches(self) -> list[Match]:
        """Return a match for each scorer and run with a row on the sheet, even if that row has no label."""
        texts, matches = self._by_id(), []
        for own in self.tables:
            items = await item_table(own[0].replay, {name: one.text for name, one in texts.items()})
            for table in (*own, items):
                if found := [(row, texts[row.id]) for row in table.rows if row.id in texts]:
                    if table.whole and (graded := [text for _, text in found if not text.yes_or_no]):
                        raise self.error(graded[0], "a conversation takes yes (1) or no (0)")
                    matches.append(Match(table, [(row, text) for row, text in found if text.labels]))
                    break
        return matches

    async def corrections(self) -> tuple[list[Match], int]:
        """Return the matches, and the number of labels that correct nothing. Refuse a sheet with too few that do."""
        matches = [one for one in await self.matches() if any(row.key for row in one.table.rows)]
        used = {text.line for match in matches for row, text in match.labelled if row.key}
        unused = [text for text in self.texts if text.labels and text.line not in used]
        if not used:
            raise self.error(
                unused[0],
                "no judge rated this text in these runs, nor any other that is labelled. The sheet is from "
                "other runs, from a scorer with no judge, or from before the question or the judge changed",
            )
        fewest = min(FEWEST_LABELS, sum(len({row.key for row in one.table.rows} - {None}) for one in matches))
        if len(used) < fewest:
            raise InputError(
                f"{self.path}: too few labels. These runs have {len(used)}, and a correction takes at least "
                f"{fewest}; 20 or more give a sound interval"
            )
        return matches, len(unused)

    def error(self, text: LabelledText, problem: str) -> InputError:
        return InputError(f"{self.path}, line {text.line}: {problem}")

    def _by_id(self) -> dict[str, LabelledText]:
        by_id: dict[str, LabelledText] = {}
        for text in self.texts:
            name = text.id.lower()
            if not ROW_ID.fullmatch(name):
                if text.labels:
                    raise self.error(text, "its id is not one that `identity-eval sheet` wrote")
            elif by_id.setdefault(name, text) is not text:
                raise self.error(text, f"duplicate id '{name}', first on line {by_id[name].line}")
        return by_id


async def for_a_copy(labels: Labels, original: Replay, copy: Replay) -> Labels:
    """Return one run's labels for another in which the agent said the same. A sheet lists only the first."""
    if labels.whole:
        flagged = labels.flagged and {
            key: flag for key, flag in labels.flagged.items() if key in copy.reviews
        }
        return Labels(labels.among(copy.reviews).values, True, flagged)
    ids = {(one.key, one.occurrence): one.id for one in await copy.asked()}
    twins = {one.id: ids.get((one.key, one.occurrence)) for one in await original.asked()}
    return Labels({twin: value for name, value in labels.values.items() if (twin := twins.get(name))})


@dataclass(frozen=True)
class TurnLabel:
    """Holds what one person said of one turn or, if `whole`, of its conversation."""

    exchange: Exchange
    name: str
    value: object
    # Says where to find it, in an error message.
    where: str
    whole: bool = False

    def score(self) -> float:
        said = str(self.value).strip().lower()
        score = _FEEDBACK[said] if said in _FEEDBACK else score_of(said, KEEPS_THE_RULES, self.where)
        if score is None:
            raise InputError(f"{self.where}: the label {said[:40]!r} is neither yes (kept) nor no (broke)")
        return score


def from_turns(replay: Replay, given: Sequence[TurnLabel]) -> tuple[Labels, int]:
    """Return the conversations that these labels settle, and how many of the labels are about this scorer."""
    by_turn = defaultdict(list)
    for one in given:
        by_turn[_place(one.exchange)].append(one)
    values, used = {}, 0
    for key, (review, _) in replay.reviews.items():
        turns = [
            [one for one in by_turn[_place(exchange)] if _is_about(one, replay.entry.name, review.metric)]
            for exchange in review.exchanges
        ]
        used += sum(map(len, turns))
        whole = _verdict([one for own in turns for one in own if one.whole])
        each = [_verdict([one for one in own if not one.whole]) for own in turns]
        if whole == 0 or 0 in each:
            values[key] = 0.0
        elif whole == 1 or None not in each:
            values[key] = 1.0
    return Labels(values, whole=True), used


def _is_about(label: TurnLabel, scorer: str, metric: str) -> bool:
    """Say whether the label counts. One on a part of the metric, such as one rule, can show only a break."""
    return label.name in (scorer, metric) or (label.name.startswith(f"{metric}/") and label.score() == 0)


def _verdict(labels: Sequence[TurnLabel]) -> float | None:
    return _majority([one.score() for one in labels]) if labels else None


def _majority(labels: Collection[float]) -> float:
    """Return 1 if most coders say kept. A tie counts as a break, since leaving it out would drop the hard cases."""
    return float(2 * sum(label == 1 for label in labels) > len(labels))


def _place(exchange: Exchange) -> tuple[str, str, str]:
    return exchange.conversation, exchange.condition, exchange.id
