"""Applies people's labels to a scorer's stored scores, which adds `METRIC/corrected`."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from identity_eval.core.item import Item
from identity_eval.core.metric import Correction, Metric, Metrics, Stratum, corrected_name
from identity_eval.labels.replay import Place, Replay, Replayed
from identity_eval.labels.table import Labels
from identity_eval.scoring.scorer import TakesOverruling
from identity_eval.scoring.stopping import allowing_for_the_stop
from identity_eval.stats.estimates import Interval
from identity_eval.stats.labelled import LabelledMetric, LabelledSample
from identity_eval.stats.stratified import StratifiedSample
from identity_eval.store.folder import Scored

_EXTREMES = (0.0, 1.0)
_BY_PEOPLE = "by people's labels"
_OUTDATED = (
    "People's labels no longer fit the texts or the question, so they are kept unused; export a new sheet."
)
_UNCORRECTABLE = "Labels cannot correct it, as the ratings themselves decide what it asks or counts."
_CALLS_MODEL = "Labels cannot correct it, as its scorer calls the judge's model directly."
_REDEFINED = "The scorer has changed since this run was scored, and this figure follows its new definition."


async def corrected_by(replay: Replay, labels: Labels) -> Scored:
    """Return the scores with these labels and their corrected metrics. No earlier label is lost."""
    metrics = {name: metric for name, metric in replay.scored.metrics.items() if not metric.correction}
    keys = replay.reviews.keys() if labels.whole else {one.id for one in await replay.asked()}
    stored = Labels.kept_in(replay.scored)
    if not {*labels.values, *(labels.flagged or ())} <= keys:
        # The labels that still fit are not a random sample of the rows.
        names = replay.reviewed_metrics if labels.whole and keys else list(metrics)
        metrics |= {name: _noted(metrics[name], _OUTDATED) for name in names}
    elif labels.whole:
        metrics |= _by_conversations(replay, labels)
        metrics |= _overruled(replay, labels, metrics)
    elif replay.is_redefined and stored and labels == stored.among(keys):
        # The stored corrections have the meaning of the stored version, which a replay could not give them.
        return replay.scored
    else:
        metrics |= await _by_ratings(replay, labels, keys, metrics)
    return replay.scored.model_copy(update=labels.as_fields(replay.scored) | {"metrics": metrics})


async def with_labels_of(before: Scored, replay: Replay) -> Scored:
    """Return new scores with the labels of those that they replace. People labelled texts, which serve any judge."""
    labels = Labels.kept_in(before)
    if labels is None:
        return replay.scored
    replay = replace(replay, scored=replay.scored.model_copy(update=labels.as_fields(before)))
    if not replay.entry.judged:
        return replay.scored
    if replace(replay, scored=before).is_redefined and not labels.whole:
        # The new version may have retired some questions. The labels of the others are still a random sample.
        asked = labels.among({one.id for one in await replay.asked()})
        labels = asked if asked.values else labels
    return await corrected_by(replay, labels)


@dataclass(frozen=True)
class _Dependence:
    """Finds the items that depend on ratings outside a set, by changing those ratings.

    This cannot be recorded while the judge rates. A scorer may ask all its questions before it makes any item, a
    rating may reach an item only through an `if`, and people's answer may call for a question that the judge's spared.
    """

    replay: Replay
    # For each of `_EXTREMES`, the replay in which every rating has that value.
    uniform: Sequence[Replayed]

    async def beyond(self, ids: Collection[str], opposed: bool = False) -> set[Place]:
        """Return the items that change when all other ratings are missing or, if `opposed`, say the opposite."""
        changed: set[Place] = set()
        for extreme, uniform in zip(_EXTREMES, self.uniform, strict=True):
            if any(one.id not in ids for one in uniform.asked):
                trial = await self._split(ids, extreme, 1 - extreme if opposed else None)
                changed |= {at for at in trial.items | uniform.items if trial.value(at) != uniform.value(at)}
        return changed

    def ends(self, place: Place) -> set[float | None]:
        """Return the item's values when every rating is 0, and when every rating is 1."""
        return {uniform.value(place) for uniform in self.uniform}

    async def _split(self, ids: Collection[str], theirs: float, others: float | None) -> Replayed:
        return await self.replay.answering(lambda one: theirs if one.id in ids else others)


async def _by_ratings(replay: Replay, labels: Labels, on_sheet: Collection[str], metrics: Metrics) -> Metrics:
    """Run the scorer with the labels in place of the judge's ratings, and correct each metric by those items.

    An item counts once all its ratings are labelled. Which items count must not depend on the labels' values, and
    a full sheet must decide every item, or else the labelled items are not a random sample.
    """
    dependence = _Dependence(
        replay, [await replay.answering(lambda one: 0), await replay.answering(lambda one: 1)]
    )
    unrated = await replay.answering(lambda one: None)
    by_people = await replay.answering(lambda one: labels.values.get(one.id))
    in_code = {at for at, item in unrated.items.items() if dependence.ends(at) == {item.value} != {None}}
    unlabelled = await dependence.beyond(labels.values) | await dependence.beyond(labels.values, opposed=True)
    off_sheet = await dependence.beyond(on_sheet)

    def correct(name: str, metric: Metric, items: dict[Place, Item]) -> Metric:
        settled = [
            item.model_copy(update={"in_code": True})
            if at in in_code
            else item.rescored(by_people.value(at), _BY_PEOPLE)
            for at, item in items.items()
            if at in in_code or (at not in unlabelled and by_people.value(at) is not None)
        ]
        settled = [item.model_copy(update={"step": None}) for item in settled]
        # In a share, each judged item goes from 0 to 1 as its ratings do. In a difference, it does not.
        is_share = all(dependence.ends(at) in ({0, 1}, {None, 1}) for at in items.keys() - in_code)
        is_share = is_share and all(0 <= (item.value or 0) <= 1 for item in items.values())
        sample = LabelledSample([LabelledMetric(metric, settled)], is_share)
        return _as_corrected(metric, Correction(of=name, is_share=is_share), sample, settled)

    found = {}
    for name, metric in metrics.items():
        items = {(name, item.key): item for item in metric.scores if item.value is not None}
        if not (metric.paired or metric.groups) or items.keys() <= in_code:
            continue
        keys = Counter(item.key for item in metric.scores)
        trials = (*dependence.uniform, by_people)
        same_items = all(Counter(key for of, key in trial.items if of == name) == keys for trial in trials)
        if replay.model.called:
            found[name] = _noted(metric, _CALLS_MODEL)
        elif not same_items or items.keys() & off_sheet:
            found[name] = _noted(metric, _UNCORRECTABLE)
        else:
            corrected = correct(name, metric, items)
            found[corrected_name(name)] = corrected.noted(_REDEFINED) if replay.is_redefined else corrected
    return found


def _by_conversations(replay: Replay, labels: Labels) -> Metrics:
    """Correct the scorer's first share of conversations, and each other one that has a label."""
    labelled = {*replay.reviewed_metrics[:1], *(replay.reviews[key][0].metric for key in labels.values)}
    return {
        corrected_name(name): _stratified(replay, labels, name)
        for name in replay.reviewed_metrics
        if name in labelled
    }


def _stratified(replay: Replay, labels: Labels, name: str) -> Metric:
    flagged = replay.flagged if labels.flagged is None else labels.flagged
    sizes, labelled, kept = Counter[str](), Counter[str](), Counter[str]()
    settled = []
    for key, (review, item) in replay.reviews.items():
        label = labels.values.get(key)
        if review.metric != name or item is None:
            continue
        if review.certain:
            kind, label = "certain", 0
            settled.append(item.model_copy(update={"in_code": True}))
        elif key in flagged or label == 0:
            kind = "flagged" if flagged.get(key) else "unflagged"
            if label is not None:
                settled.append(item.rescored(label, _BY_PEOPLE))
        else:
            continue
        sizes[kind] += 1
        labelled[kind] += label is not None
        kept[kind] += label == 1
    strata = tuple(
        Stratum.model_validate({"kind": kind, "size": size, "labelled": labelled[kind], "kept": kept[kind]})
        for kind, size in sorted(sizes.items())
    )
    correction = Correction(of=name, is_share=True, strata=strata, chosen=labels.flagged is None)
    sample, judged = StratifiedSample([correction]), replay.scored.metrics[name]
    return _as_corrected(judged, correction, sample, settled).changed(
        n=sizes.total(), unscored=judged.n + judged.unscored - sizes.total(), paired=sample.complete
    )


def _overruled(replay: Replay, labels: Labels, metrics: Metrics) -> Metrics:
    """Return the scorer's other metrics that labels of conversations change, under their corrected names."""
    scorer, transcript = replay.entry.scorer, replay.transcript
    given = [(replay.reviews[key][0], label) for key, label in labels.values.items()]
    given = [(review, label) for review, label in given if not review.certain]
    if not (given and isinstance(scorer, TakesOverruling)):
        return {}
    changed = allowing_for_the_stop(scorer.overruled(transcript.axis, metrics, given), transcript)
    return {
        corrected_name(name): metric.changed(
            correction=Correction(of=name, is_share=metric.is_share, overrules=True),
            meaning=f"As {name}, with people's answer in place of the judge's wherever they gave one.",
            part_of=metric.part_of and corrected_name(metric.part_of),
            slice=None,
        )
        for name, metric in changed.items()
    }


def _as_corrected(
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


def _noted(metric: Metric, note: str) -> Metric:
    return metric if metric.in_code or note in metric.note else metric.noted(note)
