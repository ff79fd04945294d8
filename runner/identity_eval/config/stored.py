"""A stored run's config, as the start of a later command such as `analyse` or `explain`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from identity_eval.config.compose import Composed, Sources, with_values
from identity_eval.config.groups import CONF
from identity_eval.config.overrides import is_under, key_of
from identity_eval.config.settings import KeyKind, keys_of
from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.schema import flatten
from identity_eval.core.text.secrets import with_secrets
from identity_eval.store.earlier_run import open_run
from identity_eval.store.folder import RunFolder, find_runs

_INHERITED = ("model", "judge", "writer", "arm", "seed", "concurrency", "output_dir", "mlflow")


def reopened(folder: RunFolder) -> Composed:
    """Return the run's config. A key that did not exist when the run was stored gets its default."""
    defaults = _read(CONF / "config.yaml")
    del defaults["defaults"]
    said_once = keys_of(KeyKind.ONE_COMMAND)
    reset = {key: value for key, value in flatten(defaults).items() if is_under(key, said_once)}
    values = with_values(_filled(folder.config(), defaults), reset)
    # The folder may have moved.
    values["output_dir"] = str(folder.path.parent)
    return Composed(with_secrets(values), folder.inputs().gate_sources)


def _filled(stored: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    filled = dict(stored)
    for key, default in defaults.items():
        value = filled.setdefault(key, default)
        if isinstance(value, dict) and isinstance(default, dict):
            filled[key] = _filled(value, default)
    return filled


def _read(path: Path) -> dict[str, Any]:
    return load_yaml(read_text(path), path)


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
