"""The keys under `hydra`. Hydra does not run the cells, so each key is either carried out here or refused."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from identity_eval.config.overrides import is_under
from identity_eval.core.errors import SettingError
from identity_eval.core.schema import flatten

_WORKING = ("run.dir", "sweep.dir", "mode", "sweeper.params", "searchpath", "job.name")
_FILLED_BY_HYDRA = ("runtime", "overrides", "job.override_dirname", "job.config_name")
_ADVICE = {
    "sweep.subdir": "A cell's folder is named after its factors, so that a command can resume",
    "output_subdir": "Each run folder has its config.yaml, without secrets",
    "job.chdir": "Cells share one process, and paths are relative to your working folder",
    "job.env_": "Set the variable in your shell",
    "verbose": "For every metric and note, write verbose=true",
    "callbacks": "To act on the results, call identity_eval.api.run from Python",
    "launcher": "Choose a launcher first, such as hydra/launcher=joblib",
}


def as_written(config: object) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, enum_to_str=True))


def uses_launcher(config: DictConfig) -> bool:
    launcher = OmegaConf.select(config, "hydra.launcher._target_", default="BasicLauncher")
    return not launcher.endswith("BasicLauncher")


def refuse_idle_keys(config: DictConfig, shipped: DictConfig, given: Collection[str]) -> None:
    """Refuse a key that was changed and would do nothing, wherever it was set."""
    old, new = flatten(as_written(shipped.hydra)), flatten(as_written(config.hydra))
    # To switch off one of Hydra's logs is no mistake.
    off = [key for key in config.hydra if new.get(f"runtime.choices.hydra/{key}") in ("none", "disabled")]
    for key in (*sorted(new), *old):
        is_set = f"hydra.{key}" in given if is_under(key, _FILLED_BY_HYDRA) else new.get(key) != old.get(key)
        if is_set and not is_under(key, [*_WORKING, *off, *["launcher"] * uses_launcher(config)]):
            advice = next((text for start, text in _ADVICE.items() if key.startswith(start)), "Remove it")
            raise SettingError(f"hydra.{key} is not supported. {advice}", ("hydra", *key.split(".")))


def folder_key(config: DictConfig, is_sweep: bool, *sources: Collection[str]) -> str:
    """Return which of the output folder's three names counts. The first source that sets any decides."""
    written = flatten(as_written(config))
    names = ("hydra.sweep.dir", "hydra.run.dir") if is_sweep else ("hydra.run.dir", "hydra.sweep.dir")
    changed = [name for name in names if written.get(name) != "${output_dir}"]
    for given in sources:
        keys = [key for key in (*changed, "output_dir") if key in given]
        one_uses_the_other = any(
            name in str(list(map(written.get, keys))) for name in ("output_dir}", "${hydra")
        )
        if "output_dir" in keys[1:] and not one_uses_the_other:
            raise SettingError(f"{keys[0]} and output_dir are the same setting; give one", ("output_dir",))
        if keys:
            return keys[0]
    return next(iter(changed), "output_dir")


def settle(config: DictConfig, key: str, started: datetime) -> None:
    """Make the folder at this key, `${now:...}` and `${hydra:...}` the same in each cell and worker."""
    OmegaConf.register_new_resolver("now", lambda pattern: started.strftime(pattern), replace=True)
    OmegaConf.register_new_resolver("hydra", _hydra_value, replace=True)
    # These would differ between cells that share a config, and may hold a secret that was typed.
    config.hydra.overrides = config.hydra.job.override_dirname = "???"
    if key != "output_dir":
        # A folder may be built on output_dir, which it then replaces.
        base = str(as_written(config).get("output_dir"))
        config.output_dir = str(flatten(as_written(config)).get(key)).replace("${output_dir}", base)
    config.hydra.run.dir = config.hydra.sweep.dir = config.hydra.runtime.output_dir = "${output_dir}"


def _hydra_value(key: str, *, _root_: DictConfig) -> Any:
    if (value := OmegaConf.select(_root_, f"hydra.{key}", default=...)) is ...:
        raise LookupError(f"hydra.{key} has no value here")
    return value
