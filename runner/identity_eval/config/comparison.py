"""What the settings ask to have compared, checked before any model is called."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from identity_eval.compare.findings import Direction, Rules
from identity_eval.compare.runs import StoredRun
from identity_eval.config.settings import Primary, Settings
from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.metric import About
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import suggestion
from identity_eval.store.folder import find_runs
from identity_eval.store.measurements import last_finished


def check_comparison(cells: Sequence[Settings]) -> None:
    """Refuses a primary metric that no cell can report, and a baseline that could gate nothing."""
    for lane, primary in {(settings.lane.name, settings.compare.primary) for settings in cells}:
        # A lane's own list may name judged metrics that a cheaper rubric leaves out. Such a list only
        # grows at its end, so a stored run may hold just the start of it.
        if primary != _lane_default(lane)[: len(primary)]:
            hints = [name for settings in cells for name in settings.reported_names]
            check_primary(primary, _described(primary, cells), hints)
    if baseline := cells[0].compare.baseline:
        _check_baseline(baseline, cells)


def check_primary(
    primary: Sequence[Primary], reported: Mapping[str, About], hints: Iterable[str] = ()
) -> None:
    """Refuse a primary metric that is unknown, repeated or a p-value.

    `hints` are further names to suggest for a misspelt one.
    """
    names = [one.metric for one in primary]
    for name in names:
        if name not in reported:
            hint = suggestion(name, [*reported, *hints])
            raise InputError(f"compare.primary names '{name}', which the rubric does not report.{hint}")
        if reported[name].kind == "p_value":
            tested = reported[name].part_of
            instead = f"'{tested}'" if tested else "the metric that it tests"
            raise InputError(f"compare.primary: '{name}' is a p-value; compare {instead}")
        if names.count(name) > 1:
            raise InputError(f"compare.primary names '{name}' twice")


def load_baseline(directory: Path) -> list[StoredRun]:
    try:
        runs = [StoredRun.load(last_finished(folder)) for folder in find_runs(directory)]
    except InputError as error:
        raise InputError(f"compare.baseline: {error}") from None
    if not any(run.complete for run in runs):
        raise InputError(f"compare.baseline: {directory} holds no complete run")
    return runs


def rules_for(runs: Sequence[StoredRun], settings: Settings, chosen_for: Iterable[str]) -> Rules:
    """Return the rules for comparing these runs.

    The lanes in `chosen_for` take their primary metrics from `settings`, and others from their stored runs.
    """
    primary = dict.fromkeys(chosen_for, _directions(settings.compare.primary))
    stored: dict[str, dict[str, Direction]] = {}
    # The runs of one lane in one output folder are taken to share their list, since configs are slow to read.
    one_of_each = {(run.lane, run.folder.path.parent): run for run in runs if run.lane not in primary}
    for run in one_of_each.values():
        stored[run.lane] = _directions(declared_primary(run.folder.config())) | stored.get(run.lane, {})
    return Rules(
        primary | stored, settings.compare.alpha, settings.thresholds.max_unscored, settings.compare.margin
    )


def declared_primary(config: dict[str, Any]) -> tuple[Primary, ...]:
    return tuple(map(Primary.model_validate, config.get("compare", {}).get("primary", ())))


def _described(primary: Sequence[Primary], cells: Sequence[Settings]) -> dict[str, About]:
    """Describe each primary metric that some cell can report."""
    return {one.metric: about for one in primary for cell in cells if (about := cell.about(one.metric))}


def _check_baseline(baseline: Path, cells: Sequence[Settings]) -> None:
    lanes = {run.lane for run in load_baseline(baseline) if run.complete}
    for settings in cells:
        lane = settings.lane.name
        if lane not in lanes:
            raise InputError(f"compare.baseline: {baseline} holds no complete run of lane={lane}")
        if settings.strict and not _described(settings.compare.primary, [settings]):
            raise InputError(
                f"compare.primary names no metric of lane={lane}, so nothing could gate a release"
            )


def _directions(primary: Iterable[Primary]) -> dict[str, Direction]:
    return {one.metric: one.bad for one in primary}


def _lane_default(lane: str) -> tuple[Primary, ...]:
    path = DATA_ROOT / "conf" / "lane" / f"{lane}.yaml"
    return declared_primary(load_yaml(read_text(path), path)) if path.exists() else ()
