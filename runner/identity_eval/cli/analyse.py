"""Implements `identity-eval analyse`, which scores and gates stored runs again."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from identity_eval.cli.sources import sources_of
from identity_eval.config.comparison import check_comparison
from identity_eval.core.errors import InputError
from identity_eval.core.tasks import Progress, to_completion
from identity_eval.labels.conversations import Conversations
from identity_eval.labels.labelled_sheet import assign_labels
from identity_eval.labels.turn_labels import of_conversations
from identity_eval.report.mlflow.labels import labels_in_mlflow
from identity_eval.report.terminal import progress, say
from identity_eval.run.estimate import check_ready
from identity_eval.run.execute import describe_failure, open_gateway
from identity_eval.run.outcome import CellResult
from identity_eval.run.publish import exit_code, publish
from identity_eval.run.rescore import Rescoring, plan_rescoring, rescore
from identity_eval.scoring.exam import Exams
from identity_eval.store.folder import check_writable, find_runs
from identity_eval.store.result import Result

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
    plans = _with_labels(plans)
    for plan in plans:
        if any(entry.judged for entry in plan.entries):
            check_ready("judge", plan.settings.judge, plan.settings.budget_usd)
    with progress(None) as advance:
        outcomes = to_completion(_rescore_all(plans, advance))
    for message in dict.fromkeys(outcome for outcome in outcomes if isinstance(outcome, str)):
        say(f"identity-eval: {message}", error=True)
    results = [
        CellResult.of(outcome, plan.folder.path)
        for plan, outcome in zip(plans, outcomes, strict=True)
        if isinstance(outcome, Result)
    ]
    code = exit_code(publish(results, plans[0].settings, say)) if results else 1
    return code if len(results) == len(plans) else 1


def _with_labels(plans: list[Rescoring]) -> list[Rescoring]:
    given = plans[0].settings.labels
    if given.path is None:
        return plans
    if given.path.name == "mlflow" and not given.path.is_file():
        return _with_mlflow_labels(plans)
    replays = [replay for plan in plans for replay in plan.replays()]
    sheet = to_completion(assign_labels(given.path, given.scale, replays))
    if sheet.unmatched:
        say(f"{given.path}: {sheet.unmatched} labelled texts are from none of these runs, and are left out.")
    return [replace(plan, labels=sheet.labels.get(plan.folder, {})) for plan in plans]


def _with_mlflow_labels(plans: list[Rescoring]) -> list[Rescoring]:
    settings = plans[0].settings
    given = labels_in_mlflow(settings.output_dir, settings.mlflow.experiment, [plan.folder for plan in plans])
    labelled, names, used = [], set[str](), 0
    for plan in plans:
        labels = {}
        for conversations in filter(lambda one: one.reviews, map(Conversations, plan.replays())):
            name = conversations.replay.entry.name
            own, count = of_conversations(conversations, given[plan.folder])
            names, used = names | {name}, used + count
            if own.labels:
                labels[name] = own
        labelled.append(replace(plan, labels=labels))
    if not names:
        raise InputError("labels.path=mlflow: no scorer of these runs has a judge read whole conversations")
    how = f"Feedback must be named {' or '.join(sorted(names))}: no on one turn, or yes on every turn"
    if not any(plan.labels for plan in labelled):
        raise InputError(f"labels.path=mlflow: people's feedback settles no conversation. {how}")
    if unused := sum(map(len, given.values())) - used:
        say(f"{unused} of people's labels in MLflow are about something else, and are left out. {how}.")
    return labelled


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
