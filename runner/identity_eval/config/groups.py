"""The config groups, and Hydra's global state, which is borrowed and given back."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from omegaconf import OmegaConf

from identity_eval.config.overrides import misread_numbers
from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.paths import DATA_ROOT
from identity_eval.models.embedded.checkpoints import DEFAULT_JUDGE
from identity_eval.models.types import HELPERS, ROLES

CONF = DATA_ROOT / "conf"
GROUPS = ("lane", "experiment", *ROLES, "arm", "axis", "contrast", "script", "rubric")
# In one config file. Hydra is slow on many.
MAX_CONFIG_VALUES = 10_000

_OPPOSITES = {"careful": "bold", "bold": "careful", "generosity": "precision", "blunt": "careful"}
_ONE_AT_A_TIME = threading.RLock()

# On import, since a launcher's workers resolve their config themselves.
OmegaConf.register_new_resolver(
    "identity_eval.default_judge",
    lambda provider, subject: DEFAULT_JUDGE if provider == "embedded" else subject,
    replace=True,
)
OmegaConf.register_new_resolver(
    "identity_eval.opposite",
    lambda axis: str(DATA_ROOT / "axes" / f"{_OPPOSITES.get(Path(axis).stem, 'generosity')}.yaml"),
    replace=True,
)


@contextmanager
def borrowed_hydra(config_dir: Path | None) -> Iterator[Hydra]:
    """Lend a Hydra that knows our groups, and then leave its state as it was: the caller may use Hydra too."""
    with _ONE_AT_A_TIME:
        # Launchers store their configs when they are first found, and those must outlast this call.
        Plugins.instance()
        store, base, job = ConfigStore.instance(), version.VersionBase.instance(), HydraConfig.instance()
        theirs = store.repo, base.version_base, job.cfg
        store.repo = {name: dict(node) if name in GROUPS else node for name, node in store.repo.items()}
        try:
            version.setbase("1.3")
            _register_groups(config_dir)
            folders = create_config_search_path(str(CONF))
            if config_dir:
                folders.append("command-line", f"file://{config_dir.resolve()}", SearchPathQuery("main"))
            yield Hydra("identity-eval", ConfigLoaderImpl(folders))
        finally:
            store.repo, base.version_base, job.cfg = theirs
            setup_globals()


def _register_groups(config_dir: Path | None) -> None:
    own = _own_files(config_dir) if config_dir else []
    presets = [*CONF.glob("model/[!_]*.yaml"), *(path for path in own if path.parent.name == "model")]
    _register_helpers([path.stem for path in presets])
    store = ConfigStore.instance()
    for path in DATA_ROOT.glob("axes/*.yaml"):
        for group in ("axis", "contrast"):
            store.store(group=group, name=path.stem, node={"path": str(path)})
    store.store(group="axis", name="logged", node={"path": "${script.path}"})
    store.store(group="contrast", name="opposite", node={"path": "${identity_eval.opposite:${axis.path}}"})
    for folder in DATA_ROOT.glob("curricula/*/"):
        for path in folder.glob(f"{folder.name}_*.*"):
            store.store(group="script", name=path.stem, node={"path": str(path)})


def _own_files(config_dir: Path) -> list[Path]:
    if not config_dir.is_dir():
        raise InputError(f"{config_dir}: no such folder")
    if str(config_dir.resolve()) not in sys.path:
        # So that a `_target_` can name a module that lies beside the user's config.
        sys.path.append(str(config_dir.resolve()))
    own = [path for group in GROUPS for path in config_dir.glob(f"{group}/*.yaml")]
    for path in own:
        if (CONF / path.parent.name / path.name).exists():
            raise InputError(f"{path}: a shipped file has this name and would win; rename yours")
        text = read_text(path)
        for (_, key), typed in misread_numbers(
            text, load_yaml(text, path, MAX_CONFIG_VALUES), path.parent.name
        ).items():
            raise InputError(f'{path}: YAML reads this as another number; write {key}: "{typed}"')
    return own


def _register_helpers(presets: list[str]) -> None:
    """Give every role the subject's presets, and `self` for the subject's own settings."""
    # Key by key, so that `judge.name=x` can override one of them.
    keys = OmegaConf.load(CONF / "model" / "_settings.yaml")
    same: dict[str, Any] = {str(key): f"${{model.{key!s}}}" for key in keys}
    same["price"] = {part: f"${{model.price.{part}}}" for part in ("input", "output")}
    # A stored run's model, or a user's own preset, may be older than these keys.
    same |= {
        "logprobs": "${oc.select:model.logprobs,true}",
        "good_endings": "${oc.select:model.good_endings,[]}",
    }
    same["price"] |= {part: f"${{oc.select:model.price.{part},null}}" for part in ("cached", "cache_write")}
    store = ConfigStore.instance()
    for role in HELPERS:
        store.store(group=role, name="self", node=same)
        for preset in presets:
            store.store(group=role, name=preset, node={"defaults": [f"/model/{preset}@_here_"]})
    # The embedded subject is too small to judge or write, so the embedded judge and writer are another model.
    name = "${identity_eval.default_judge:${judge.provider},${model.name}}"
    store.store(group="judge", name="auto", node=same | {"name": name})
    embedded = {"defaults": ["/model/embedded@_here_", "_self_"], "name": DEFAULT_JUDGE}
    for role in ("judge", "writer"):
        store.store(group=role, name="embedded", node=embedded)
