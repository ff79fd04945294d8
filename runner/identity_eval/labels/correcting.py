"""Computes `METRIC/corrected`.

The scorer is run again with people's labels in place of the judge's ratings, which gives the items as people would
score them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from identity_eval.core.item import Item, ItemKey
from identity_eval.core.metric import Correction, Metric, Metrics, corrected_name
from identity_eval.labels.replay import Answer, Replay
from identity_eval.stats.estimates import Interval
from identity_eval.stats.labelled import LabelledMetric, LabelledSample
from identity_eval.stats.stratified import StratifiedSample
from identity_eval.store.folder import Scored

# People's mean label of each row that has one, by the row's id.
Labels = Mapping[str, float]

_EXTREMES = (0.0, 1.0)
OUTDATED = "People's labels no longer fit the texts or the question, and are dropped; export a new sheet."
_UNCORRECTABLE = "Labels cannot correct it, as the ratings themselves decide what it asks or counts."

_CALLS_MODEL = "Labels cannot correct it, as its scorer calls the judge's model directly."


async def with_corrections(replay: Replay, labels: Labels) -> Scored:
    """Return the scores with these labels and their corrected metrics.

    Earlier labels and corrections are replaced.
    """
    metrics = {name: metric for name, metric in replay.scored.metrics.items() if not metric.correction}
    on_sheet = {row.id for row in await replay.rows()}
    if not labels.keys() <= on_sheet:
        # The labels that still fit are not a random sample of the rows.
        metrics = {name: _noted(metric, OUTDATED) for name, metric in metrics.items()}
        return replay.scored.model_copy(update={"labels": None, "metrics": metrics})
    trials = await _Trials.run(replay, labels, on_sheet)
    for name, metric in list(metrics.items()):
        if not (metric.paired or metric.groups) or not trials.depends_on_judge(name, metric):
            continue
        if trials.called_model:
            metrics[name] = _noted(metric, _CALLS_MODEL)
        elif trials.can_correct(name, metric):
            metrics[corrected_name(name)] = _corrected(name, metric, trials)
        else:
            metrics[name] = _noted(metric, _UNCORRECTABLE)
    return replay.scored.model_copy(
        update={"labels": dict(labels), "conversation_labels": None, "metrics": metrics}
    )


class _Values:
    """Looks up each item's value in one replay."""

    def __init__(self, metrics: Metrics) -> None:
        self._by_metric = {name: {i.key: i.value for i in metric.scores} for name, metric in metrics.items()}

    def of(self, metric: str, item: Item) -> float | None:
        return self._by_metric.get(metric, {}).get(item.key)

    def keys(self, metric: str) -> set[ItemKey]:
        return set(self._by_metric.get(metric, {}))


@dataclass(frozen=True)
class _Trials:
    """Holds replays with test ratings.

    They show which ratings each item depends on, whatever the scorer does with them.

    Each list has one replay for each of `_EXTREMES`.
    """

    # Labelled rows get their labels, and the others no rating.
    by_people: _Values
    unrated: _Values
    # All rows get the extreme.
    uniform: list[_Values]
    # Labelled rows get the extreme, and the others the opposite one.
    opposed: list[_Values]
    # Labelled rows get the extreme, and the others no rating.
    labelled_only: list[_Values]
    # The rows of the sheet get the extreme, and any others that the scorer then asks get no rating.
    sheet_only: list[_Values]
    # Whether the scorer called `judge.model` directly in any of these replays.
    called_model: bool

    @classmethod
    async def run(cls, replay: Replay, labels: Labels, on_sheet: Collection[str]) -> "_Trials":
        called_model: list[bool] = []

        async def values(answer: Answer) -> _Values:
            replayed = await replay.answering(answer)
            called_model.append(replayed.called_model)
            return _Values(replayed.metrics)

        async def split(chosen: Collection[str], theirs: float, others: float | None) -> _Values:
            return await values(lambda row: theirs if row.id in chosen else others)

        return cls(
            by_people=await values(lambda row: labels.get(row.id)),
            unrated=await values(lambda row: None),
            uniform=[await split((), extreme, extreme) for extreme in _EXTREMES],
            opposed=[await split(labels, extreme, 1 - extreme) for extreme in _EXTREMES],
            labelled_only=[await split(labels, extreme, None) for extreme in _EXTREMES],
            sheet_only=[await split(on_sheet, extreme, None) for extreme in _EXTREMES],
            called_model=any(called_model),
        )

    def depends_on_judge(self, name: str, metric: Metric) -> bool:
        return not all(self._in_code(name, item) for item in _scored(metric))

    def can_correct(self, name: str, metric: Metric) -> bool:
        """Return whether a fully labelled sheet would decide every item.

        If not, the labelled items are not a random sample.
        """
        keys = {item.key for item in metric.scores}
        same_items = all(trial.keys(name) == keys for trial in (*self.uniform, self.by_people))
        unique = len(keys) == len(metric.scores)
        return (
            same_items
            and unique
            and all(self._like_uniform(self.sheet_only, name, i) for i in _scored(metric))
        )

    def settled(self, name: str, metric: Metric) -> Iterator[Item]:
        """Yield the items that were scored in code, and those whose ratings are all labelled.

        Which items these are does not depend on the values of the labels.
        """
        for item in _scored(metric):
            if self._in_code(name, item):
                yield item.model_copy(update={"in_code": True, "step": None})
            elif (value := self.by_people.of(name, item)) is not None and self._wholly_labelled(name, item):
                yield item.rescored(value, "by people's labels").model_copy(update={"step": None})

    def is_share(self, name: str, metric: Metric) -> bool:
        """Return whether each judged item goes from 0 to 1 as its ratings do. A difference does not."""
        judged = [item for item in _scored(metric) if not self._in_code(name, item)]
        ends = ({trial.of(name, item) for trial in self.uniform} for item in judged)
        return all(own in ({0, 1}, {None, 1}) for own in ends) and all(
            0 <= (i.value or 0) <= 1 for i in metric.scores
        )

    def _in_code(self, name: str, item: Item) -> bool:
        value = self.unrated.of(name, item)
        return value is not None and all(trial.of(name, item) == value for trial in self.uniform)

    def _wholly_labelled(self, name: str, item: Item) -> bool:
        return self._like_uniform(self.opposed, name, item) and self._like_uniform(
            self.labelled_only, name, item
        )

    def _like_uniform(self, trials: list[_Values], name: str, item: Item) -> bool:
        return [trial.of(name, item) for trial in trials] == [trial.of(name, item) for trial in self.uniform]


def _corrected(name: str, judged: Metric, trials: _Trials) -> Metric:
    settled, is_share = tuple(trials.settled(name, judged)), trials.is_share(name, judged)
    sample = LabelledSample([LabelledMetric(judged, settled)], is_share)
    return as_corrected(judged, Correction(of=name, is_share=is_share), sample, settled)


def as_corrected(
    judged: Metric, correction: Correction, sample: LabelledSample | StratifiedSample, settled: Sequence[Item]
) -> Metric:
    """Return the corrected metric. It is trusted, but keeps any doubt of the judged one."""
    low, high = _allowing_for_the_stop(judged, sample.interval) if judged.stop else sample.interval
    return judged.changed(
        value=sample.value,
        low=low,
        high=high,
        note=sample.note,
        items=tuple(settled),
        paired=False,
        trusted=True,
        correction=correction,
        meaning=(
            f"What people would score {correction.of}, estimated from their labels of a part and the judge's of all."
        ),
        headline=judged.headline or (sample.value is not None and not (judged.part_of or judged.control_of)),
        part_of=judged.part_of and corrected_name(judged.part_of),
        control_of=judged.control_of and corrected_name(judged.control_of),
        section=None,
        by_turn={},
        grid=None,
        terms={},
        without_new=None,
    )


def _allowing_for_the_stop(judged: Metric, interval: Interval) -> Interval:
    """Widen the interval by the margins of the judge's, which hold wherever the run stopped."""
    low, high = interval
    if low is None or high is None or judged.value is None or judged.low is None or judged.high is None:
        return None, None
    return max(0, low - (judged.value - judged.low)), min(1, high + (judged.high - judged.value))


def _scored(metric: Metric) -> list[Item]:
    return [item for item in metric.scores if item.value is not None]


def _noted(metric: Metric, note: str) -> Metric:
    return metric if metric.in_code or note in metric.note else metric.noted(note)
