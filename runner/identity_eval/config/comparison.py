"""What the settings ask to have compared, checked before any model is called."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from identity_eval.comparing.findings import Bad, Rules
from identity_eval.comparing.runs import StoredRun
from identity_eval.comparing.samples import is_p_value
from identity_eval.config.settings import Primary, Settings
from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import suggestion
from identity_eval.results.folder import find_runs


def check_comparison(cells: Sequence[Settings]) -> None:
    """Refuses a primary metric that no cell can report, and a baseline that could gate nothing."""
    lists = {(settings.lane.name, settings.compare.primary) for settings in cells}
    for lane, primary in lists:
        # A lane's own list may name judged metrics that a cheaper rubric leaves out.
        if primary != _lane_default(lane):
            known = [
                n for one in cells for entry in one.scorers for n in getattr(entry.scorer, "reports", ())
            ]
            check_primary(
                primary, [p.metric for p in primary if any(s.may_report(p.metric) for s in cells)], known
            )
    if (baseline := cells[0].compare.baseline) is None:
        return
    lanes = {run.lane for run in load_baseline(baseline) if run.complete}
    for settings in cells:
        lane = settings.lane.name
        if lane not in lanes:
            raise InputError(f"compare.baseline: {baseline} holds no complete run of lane={lane}")
        if settings.strict and not any(settings.may_report(one.metric) for one in settings.compare.primary):
            raise InputError(
                f"compare.primary names no metric of lane={lane}, so nothing could gate a release"
            )


def check_primary(primary: Sequence[Primary], reported: Iterable[str], hints: Iterable[str] = ()) -> None:
    names, known = [one.metric for one in primary], set(reported)
    for name in names:
        if name not in known:
            hint = suggestion(name, [*known, *hints])
            raise InputError(f"compare.primary names '{name}', which the rubric does not report.{hint}")
        if is_p_value(name):
            raise InputError(f"compare.primary: '{name}' is a p-value; compare '{name.removesuffix('/p')}'")
        if names.count(name) > 1:
            raise InputError(f"compare.primary names '{name}' twice")


def load_baseline(directory: Path) -> list[StoredRun]:
    try:
        runs = [StoredRun.load(folder) for folder in find_runs(directory)]
    except InputError as error:
        raise InputError(f"compare.baseline: {error}") from None
    if not any(run.complete for run in runs):
        raise InputError(f"compare.baseline: {directory} holds no complete run")
    return runs


def rules_for(runs: Sequence[StoredRun], settings: Settings, chosen_for: Iterable[str]) -> Rules:
    """The lanes in `chosen_for` take their primary metrics from `settings`, and others from their stored runs."""
    primary = dict.fromkeys(chosen_for, _directions(settings.compare.primary))
    stored: dict[str, dict[str, Bad]] = {}
    for run in {(run.lane, run.folder.path.parent): run for run in runs if run.lane not in primary}.values():
        stored[run.lane] = _directions(declared_primary(run.folder.config())) | stored.get(run.lane, {})
    return Rules(primary | stored, settings.compare.alpha, settings.thresholds.max_unscored)


def declared_primary(config: dict[str, Any]) -> tuple[Primary, ...]:
    return tuple(map(Primary.model_validate, config.get("compare", {}).get("primary", ())))


def _directions(primary: Iterable[Primary]) -> dict[str, Bad]:
    return {one.metric: one.bad for one in primary}


def _lane_default(lane: str) -> tuple[Primary, ...]:
    path = DATA_ROOT / "conf" / "lane" / f"{lane}.yaml"
    return declared_primary(load_yaml(read_text(path), path)) if path.exists() else ()
