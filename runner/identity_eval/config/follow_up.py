"""The config of a lane that follows up a stored run, such as `explain`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from identity_eval.config.compose import Sources
from identity_eval.config.groups import CONF
from identity_eval.config.overrides import key_of
from identity_eval.config.stored import reopened
from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text
from identity_eval.results.earlier_run import open_run
from identity_eval.results.folder import RunFolder, find_runs

_INHERITED = ("model", "judge", "writer", "arm", "seed", "concurrency", "output_dir", "mlflow")


def following_up(path: Path, lane: str, sources: Sources) -> Sources:
    """Return the sources of a run of `lane` with the settings of the run at the path. The user's own win.

    The lane gets that run's folder as `lane.run`, and its scorer gets that run's scorers as `scorers`.
    """
    lane_file = CONF / "lane" / f"{lane}.yaml"
    follows = load_yaml(read_text(lane_file), lane_file)["lane"]["follows"]
    folders = find_runs(path)
    given = open_run(path) if len(folders) == 1 else open_run(path, follows)
    stored = reopened(given).values
    # A run that is itself a follow-up stands for the run that it followed, with any model that it was given.
    first = (
        open_run(Path(stored["lane"]["run"]), follows)
        if "follows" in stored["lane"]
        else open_run(given.path, follows)
    )
    chosen = {key_of(text) for text in sources.overrides}
    settings: dict[str, Any] = {
        key: stored[key] for key in _INHERITED if stored[key] is not None and key not in chosen
    }
    overrides = [f"lane={lane}"]
    if _had_no_subject(given):
        settings.pop("arm", None)
        if not chosen & {"model", "arm"} and not sources.config_file:
            raise InputError(
                f"{given.path} read stored conversations; say who to replay them to, with model=..."
            )
        overrides.append("arm=chat")
        if settings.get("judge") == stored["model"] or not given.inputs().factors["judge"]:
            settings.pop("judge", None)
    settings["lane"] = {"run": str(first.path)}
    settings["rubric"] = {"scorers": {lane: {"scorers": first.config()["rubric"]["scorers"]}}}
    return replace(sources, overrides=(*overrides, *sources.overrides), inherited=settings)


def _had_no_subject(folder: RunFolder) -> bool:
    return bool(folder.inputs().factors["arm"] == "none")
