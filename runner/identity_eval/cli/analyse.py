"""Implements `identity-eval analyse`, which scores and gates stored runs again."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from identity_eval.cli.sheet import originals_of_copies
from identity_eval.cli.sources import sources_of
from identity_eval.config.comparison import check_comparison
from identity_eval.config.settings import Settings
from identity_eval.core.errors import InputError
from identity_eval.core.tasks import Progress, to_completion
from identity_eval.labels.replay import Replay
from identity_eval.labels.sources import Sheet, for_a_copy, from_turns
from identity_eval.labels.table import Labels
from identity_eval.report.export import in_sweep_order
from identity_eval.report.mlflow.labels import labels_in_mlflow
from identity_eval.report.terminal import progress, say
from identity_eval.run.estimate import check_ready
from identity_eval.run.execute import describe_failure, open_gateway
from identity_eval.run.outcome import CellResult
from identity_eval.run.publish import exit_code, publish
from identity_eval.run.rescore import Rescoring, plan_rescoring, rescore
from identity_eval.scoring.exam import Exams
from identity_eval.store.folder import RunFolder, check_writable, find_runs
from identity_eval.store.result import Result

# By run and scorer.
_Given = dict[tuple[RunFolder, str], Labels]

_READ_ONLY = (
    "analyse writes its scores there, so give it a copy. To compare runs as they are, "
    "use `identity-eval compare DIR output_dir=ELSEWHERE`."
)


def main(arguments: Namespace) -> int:
    only = None
    if arguments.rubrics_only is not None:
        only = [name.strip().lower() for name in arguments.rubrics_only.split(",") if name.strip()]
        if not only:
            raise InputError("--rubrics-only names no scorer")
    folders = find_runs(arguments.directory)
    for folder in folders:
        check_writable(folder.path, _READ_ONLY)
    plans = plan_rescoring(folders, sources_of(arguments), only)
    check_comparison([plan.settings for plan in plans])
    plans = in_sweep_order({plan.folder.path: plan for plan in plans}, plans[0].settings.output_dir)
    plans = _with_labels(plans)
    for plan in plans:
        if any(entry.judged for entry in plan.entries):
            check_ready("judge", plan.settings.judge, plan.settings.budget_usd)
    with progress(None) as advance:
        outcomes = to_completion(_rescore_all(plans, advance))
    for message in dict.fromkeys(outcome for outcome in outcomes if isinstance(outcome, str)):
        say(f"identity-eval: {message}", error=True)
    results = [
        # The stored replies were read from the folder, and were no calls of this command.
        CellResult.of(outcome.model_copy(update={"reused": {}}), plan.folder.path)
        for plan, outcome in zip(plans, outcomes, strict=True)
        if isinstance(outcome, Result)
    ]
    code = exit_code(publish(results, plans[0].settings, say)) if results else 1
    return code if len(results) == len(plans) else 1


def _with_labels(plans: list[Rescoring]) -> list[Rescoring]:
    settings = plans[0].settings
    if (path := settings.labels.path) is None:
        return plans
    replays = [replay for plan in plans for replay in plan.replays()]
    if path.name == "mlflow" and not path.is_file():
        given = _from_mlflow(settings, [plan.folder for plan in plans], replays)
    else:
        given = to_completion(_from_sheet(path, settings.labels.scale, replays))
    return [
        replace(plan, labels={name: one for (folder, name), one in given.items() if folder == plan.folder})
        for plan in plans
    ]


async def _from_sheet(path: Path, scale: tuple[float, float], replays: Sequence[Replay]) -> _Given:
    matches, unused = await (await Sheet.read(path, scale, replays)).corrections()
    if unused:
        say(f"{path}: {unused} labelled texts are from none of these runs, or of a retired question.")
    given = {(one.table.replay.folder, one.table.replay.entry.name): one.labels for one in matches}
    by_place = {(replay.folder, replay.entry.name): replay for replay in replays}
    originals = originals_of_copies([replay.folder for replay in replays])
    for (folder, name), replay in by_place.items():
        if (folder, name) not in given and (source := (originals.get(folder, folder), name)) in given:
            given[folder, name] = await for_a_copy(given[source], by_place[source], replay)
    return given


def _from_mlflow(settings: Settings, folders: Sequence[RunFolder], replays: Sequence[Replay]) -> _Given:
    feedback = labels_in_mlflow(settings.output_dir, settings.mlflow.experiment, folders)
    found = {
        (one.folder, one.entry.name): from_turns(one, feedback[one.folder]) for one in replays if one.reviews
    }
    if not found:
        raise InputError("labels.path=mlflow: no scorer of these runs has a judge read whole conversations")
    names = " or ".join(sorted({name for _, name in found}))
    how = f"Feedback must be named {names}: no on one turn, or yes on every turn"
    given = {place: labels for place, (labels, _) in found.items() if labels.values}
    if not given:
        raise InputError(f"labels.path=mlflow: people's feedback settles no conversation. {how}")
    if unused := sum(map(len, feedback.values())) - sum(used for _, used in found.values()):
        say(f"{unused} of people's labels in MLflow are about something else, and are left out. {how}.")
    return given


async def _rescore_all(plans: Sequence[Rescoring], advance: Progress) -> list[Result | str]:
    """Score each run again. Return its result, or an error message if it failed."""
    outcomes: list[Result | str] = []
    async with open_gateway(plans[0].settings, ledger=None) as gateway:
        exams = Exams(gateway, advance)
        for plan in plans:
            try:
                outcomes.append(await rescore(plan, gateway, exams, advance))
            except Exception as error:
                outcomes.append(describe_failure(error, plan.folder, plan.folder.inputs().sealed))
    return outcomes
