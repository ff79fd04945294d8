"""A finished run, as the input of a lane that follows it up, and what such a lane shows."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from identity_eval.core.errors import InputError
from identity_eval.core.schema import Frozen
from identity_eval.store.folder import RunFolder, find_runs


class Outputs(Frozen):
    """What a follow-up shows of its result."""

    # What was found, in a few sentences.
    answer: tuple[str, ...] = ()
    # Lines for people, shown with the metrics.
    details: tuple[str, ...] = ()
    # What `--json` prints.
    data: dict[str, Any] = {}
    # What `--out` writes, and whether that may be added to a file that exists.
    text: str = ""
    append: bool = False


def stored_outputs(findings: Mapping[str, Any]) -> Outputs:
    """Return the outputs of a lane that stored them as finished text, and not as a typed result."""
    return Outputs.model_validate(findings.get("outputs", {}))


def open_run(path: Path, lanes: Collection[str] = ()) -> RunFolder:
    """Return the one finished run of these lanes at the path. A sealed run is refused, since it has no text to show."""
    runs = [folder for folder in find_runs(path) if not lanes or _lane_of(folder) in lanes]
    if len(runs) != 1:
        listed = "".join(f"\n  {folder.path}" for folder in runs[:10])
        raise InputError(
            f"{path} holds {len(runs)} runs of lane={' or '.join(lanes)}; name one run folder.{listed}"
        )
    (folder,) = runs
    result = folder.result()
    if folder.is_encrypted or folder.inputs().sealed:
        raise InputError(f"{folder.path} is a run on a sealed set, whose cases must not be shown or tuned on")
    if result is None or result.status != "complete":
        raise InputError(f"{folder.path} is not finished; run its command again first")
    return folder


def _lane_of(folder: RunFolder) -> object:
    """Return the run's lane, without asking for the passphrase of a sealed run that lies beside the wanted one."""
    stored = folder.result() if folder.is_encrypted else folder.inputs()
    return stored and stored.factors["lane"]
