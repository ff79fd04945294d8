"""A finished run, as the input of a lane that follows it up."""

from collections.abc import Collection
from pathlib import Path

from identity_eval.core.errors import InputError
from identity_eval.store.folder import RunFolder, find_runs

# Keys among a lane's findings. The runner shows the lines with the result.
DETAILS = "details"
# What the lane's command prints for `--json`.
JSON_OUTPUT = "json"
# What it writes for `--out`: the `text`, and whether to `append` it to a file that exists.
FILE_OUTPUT = "file"


def open_run(path: Path, lanes: Collection[str] = ()) -> RunFolder:
    """Return the one finished run of these lanes at the path. A sealed run is refused, since it has no text to show."""
    runs = [folder for folder in find_runs(path) if not lanes or folder.inputs().factors["lane"] in lanes]
    if len(runs) != 1:
        listed = "".join(f"\n  {folder.path}" for folder in runs[:10])
        raise InputError(
            f"{path} holds {len(runs)} runs of lane={' or '.join(lanes)}; name one run folder.{listed}"
        )
    (folder,) = runs
    result = folder.result()
    if folder.inputs().sealed:
        raise InputError(f"{folder.path} is a run on a sealed set, whose cases must not be shown or tuned on")
    if result is None or result.status != "complete":
        raise InputError(f"{folder.path} is not finished; run its command again first")
    return folder
