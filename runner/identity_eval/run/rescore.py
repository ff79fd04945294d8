"""Scoring and gating stored runs again, without their subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from identity_eval.compare.runs import grouped
from identity_eval.config.compose import Composed, Sources, composing
from identity_eval.config.overrides import is_under
from identity_eval.config.settings import KeyKind, Settings, check_scoring, keys_of, validate
from identity_eval.config.stored import reopened
from identity_eval.core.errors import InputError
from identity_eval.core.schema import digest, flatten, suggestion
from identity_eval.core.stored_settings import fingerprinted
from identity_eval.core.tasks import Progress
from identity_eval.labels.correcting import corrected_by
from identity_eval.labels.replay import Replay
from identity_eval.labels.table import Labels
from identity_eval.models.checks import check_secrets_are_known
from identity_eval.models.gateway import Gateway
from identity_eval.run.cell import scoring_content
from identity_eval.run.collect import why_contaminated
from identity_eval.run.conclude import conclude
from identity_eval.run.execute import holding
from identity_eval.run.score import Scoring
from identity_eval.scoring.exam import Exams
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.store.folder import RunFolder
from identity_eval.store.result import Result

_MAY_CHANGE = keys_of(KeyKind.SCORING, KeyKind.GATING, KeyKind.RUNNING, KeyKind.ONE_COMMAND)
_NO_SEED = {"seed": None}


@dataclass(frozen=True)
class Rescoring:
    """A stored run, with the settings and scorers that are to be applied to it."""

    folder: RunFolder
    composed: Composed
    settings: Settings
    entries: list[RubricEntry]
    # From a sheet or from MLflow, by scorer.
    labels: Mapping[str, Labels] = field(default_factory=dict)

    def replays(self) -> list[Replay]:
        """Return a replay for each scorer whose stored scores came from a judge."""
        judged = {name: scored for name, scored in self.folder.scores().items() if scored.judge}
        entries = (entry for entry in self.settings.scorers if entry.name in judged)
        return [Replay(self.folder, entry, judged[entry.name]) for entry in entries]


def plan_rescoring(
    folders: Sequence[RunFolder], sources: Sources, only: Sequence[str] | None
) -> list[Rescoring]:
    stored = {folder: reopened(folder) for folder in folders}
    by_folder: dict[RunFolder, Rescoring] = {}
    # Composing is slow, so it is done once for runs that differ only in their seed.
    for alike in grouped(
        folders, lambda one: digest(stored[one].values | _NO_SEED, stored[one].gate_sources)
    ):
        by_folder |= {one.folder: one for one in _plans({one: stored[one] for one in alike}, sources, only)}
    plans = [by_folder[folder] for folder in folders]
    for name in only or ():
        if not any(entry.is_named_in([name]) for plan in plans for entry in plan.entries):
            known = list(dict.fromkeys(entry.name for plan in plans for entry in plan.settings.scorers))
            raise InputError(
                f"unknown scorer '{name}'.{suggestion(name, known)} Choose from: {', '.join(known)}"
            )
    return plans


async def rescore(plan: Rescoring, gateway: Gateway, exams: Exams, advance: Progress) -> Result:
    """Score and gate one stored run again. If that fails, the folder stays as it was."""
    folder = plan.folder
    async with holding(folder):
        before, inputs = folder.result(), folder.inputs()
        openings = before.openings if before else None
        gateway.seal_cache(inputs.sealed)
        if why_contaminated(folder.collection()):
            return conclude(folder, plan.settings, openings, gateway.started_at)
        await Scoring(plan.settings, inputs, gateway, exams, advance).score_folder(folder, plan.entries)
        await _correct(plan)
        content = inputs.factor_content | fingerprinted(scoring_content(plan.settings))
        changes = {"gate_sources": plan.composed.gate_sources, "factor_content": content}
        folder.write_inputs(plan.composed.values, inputs.model_copy(update=changes))
        return conclude(folder, plan.settings, openings, gateway.started_at)


async def _correct(plan: Rescoring) -> None:
    corrected = {
        replay.entry.name: await corrected_by(replay, plan.labels[replay.entry.name])
        for replay in plan.replays()
        if replay.entry.name in plan.labels
    }
    if corrected:
        plan.folder.write_scores(plan.folder.scores() | corrected)


def _plans(
    stored: Mapping[RunFolder, Composed], sources: Sources, only: Sequence[str] | None
) -> list[Rescoring]:
    first, plans = next(iter(stored.values())), []
    with composing(sources, replace(first, values=first.values | _NO_SEED)) as composer:
        shared = composer.cells()[0]
        for folder, own in stored.items():
            seed = own.values["seed"] if shared.values["seed"] is None else shared.values["seed"]
            plans.append(_plan(folder, own, replace(shared, values=shared.values | {"seed": seed}), only))
    rubric = plans[0].settings.rubric
    lacking = any(not any(entry.is_named_in([name]) for entry in plans[0].entries) for name in only or ())
    if lacking and rubric.part_of and not any(text.startswith("rubric=") for text in sources.overrides):
        return _plans(
            stored, replace(sources, overrides=(f"rubric={rubric.part_of}", *sources.overrides)), only
        )
    for plan in (one for one in plans if one.entries):
        used = keys_of(KeyKind.SCORING) if any(entry.judged for entry in plan.entries) else ("rubric",)
        check_secrets_are_known({key: plan.composed.values[key] for key in used})
    return plans


def _plan(folder: RunFolder, stored: Composed, composed: Composed, only: Sequence[str] | None) -> Rescoring:
    before, after = flatten(stored.values), flatten(composed.values)
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) != after.get(key) and not is_under(key, _MAY_CHANGE):
            raise InputError(f"analyse cannot change {key}; it takes {', '.join(_MAY_CHANGE)}")
    settings = validate(composed)
    check_scoring(settings)
    scored_alike = all(stored.values[key] == composed.values[key] for key in keys_of(KeyKind.SCORING))
    if settings.labels.path and only is None and scored_alike:
        # Labels correct the stored ratings, so no judge is needed.
        return Rescoring(folder, composed, settings, [])
    entries = [entry for entry in settings.scorers if only is None or entry.is_named_in(only)]
    return Rescoring(folder, composed, settings, entries)
