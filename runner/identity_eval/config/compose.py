"""Hydra composes here, and hands on plain data."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from identity_eval.config import hints, hydra_keys
from identity_eval.config import overrides as grammar
from identity_eval.config.environment import note_variables
from identity_eval.config.groups import GROUPS, MAX_CONFIG_VALUES, borrowed_hydra
from identity_eval.config.hydra_keys import as_written
from identity_eval.config.lanes import Job, fitted_to_lanes, is_choice
from identity_eval.config.overrides import misread_numbers
from identity_eval.core.errors import InputError, SettingError
from identity_eval.core.files import MAX_DEPTH, load_yaml, read_text, yaml_line
from identity_eval.core.plugins import option_names
from identity_eval.core.schema import flatten, suggestion
from identity_eval.models.checks import check_key_variables
from identity_eval.models.types import HELPERS, ROLES

PRIMARY = "_primary"
_SWEEPS = "hydra.sweeper.params."
# The groups that can be chosen again for a stored run.
_SCORING_GROUPS = ("judge", "writer", "rubric")


@dataclass(frozen=True)
class Sources:
    """Where config comes from, beside what is shipped."""

    overrides: tuple[str, ...] = ()
    multirun: bool = False
    config_file: Path | None = None
    config_dir: Path | None = None
    # Resolved settings of a stored run. They win over the shipped defaults, and lose to the user's own.
    inherited: dict[str, Any] | None = None
    # What `${now:...}` gives, however often the command composes.
    started: datetime = field(default_factory=datetime.now)


@dataclass(frozen=True)
class Composed:
    """One cell's config as plain data."""

    values: dict[str, Any]
    # The gates with their `${thresholds.*}` references intact, so that a stored run can be gated again.
    gate_sources: dict[str, Any]
    overrides: tuple[str, ...] = ()
    swept: tuple[str, ...] = ()
    uses_launcher: bool = False

    @classmethod
    def of(cls, config: DictConfig, overrides: Sequence[str] = (), swept: Sequence[str] = ()) -> "Composed":
        written = as_written(config)
        hydra = written.pop("hydra")
        if missing := sorted(key for key, value in flatten(written).items() if value == "???"):
            raise InputError(f"set {' and '.join(f'{key}=...' for key in missing)}")
        values = {key: _resolved(config[key]) if "${" in str(node) else node for key, node in written.items()}
        note_variables(written | {"hydra": hydra}, values)
        for role in filter(written.get, HELPERS):
            # A helper that was pointed at another host must not take the subject's key there.
            inherits_key = written[role].get("api_key_env") == "${model.api_key_env}"
            if inherits_key and _host(values[role]) != _host(values["model"]):
                values[role]["api_key_env"] = None
        lane = written["lane"] if isinstance(written.get("lane"), dict) else {}
        gates = {"gates": written.get("gates", []), "lane": {"gates": lane.get("gates", [])}}
        if isinstance(rubric := written.get("rubric"), dict) and "${" in str(rubric.get("gates")):
            gates["rubric"] = {"gates": rubric["gates"]}
        return cls(values, gates, tuple(overrides), tuple(swept), hydra_keys.uses_launcher(config))


class _Shared:
    """The config of several cells, which holds one cell's plain values at a time."""

    def __init__(self, config: DictConfig) -> None:
        self.config = config
        self._plain: dict[str, Any] = {}
        self._resolved: Composed | None = None
        self._references = ""

    def set(self, plain: dict[str, Any]) -> None:
        self._plain = plain
        for key, value in plain.items():
            OmegaConf.update(self.config, key, value)

    def cell(self, overrides: tuple[str, ...], swept: tuple[str, ...]) -> Composed:
        """Return the config of the cell that is set now.

        Resolving references is slow too, and is done again only where one may have changed.
        """
        if self._resolved and _are_numbers_on_their_own(self._plain, self._references):
            values = with_values(self._resolved.values, self._plain)
            return replace(self._resolved, values=values, overrides=overrides, swept=swept)
        self._references = _references_in(as_written(self.config) | {"hydra": None})
        self._resolved = Composed.of(self.config, overrides, swept)
        return self._resolved


class Composer:
    def __init__(self, hydra: Hydra, sources: Sources, stored: Composed | None) -> None:
        self.hydra, self.loader = hydra, hydra.config_loader
        self.sources = sources
        self._reopens = stored is not None
        # After `cells`: which settings apply to only some of the lanes.
        self.notes: list[str] = []
        # After `cells`: the key that names the output folder, if that name has the time in it.
        self.timed_folder_key = ""
        self._loaded: dict[tuple[str, ...], _Shared] = {}
        self._is_group = cache(
            lambda key: key in GROUPS or key.startswith("hydra") or bool(self.loader.get_group_options(key))
        )
        self._typed = set(map(grammar.key_of, sources.overrides))
        node = _read_user_file(sources.config_file) if sources.config_file else {}
        # What the user sweeps with `hydra.sweeper.params` wins over the plain value in their file.
        given = flatten(node | {grammar.key_of(text): grammar.mapping_in(text) for text in sources.overrides})
        own_sweeps = {grammar.key_of(key.removeprefix(_SWEEPS)) for key in given if key.startswith(_SWEEPS)}
        chosen = {group: node.pop(group) for group in GROUPS if isinstance(node.get(group), str)}
        # These groups only set `path`, so the file's own would silently win over the command line.
        for key in (self._typed | own_sweeps) & {"axis", "contrast", "script"}:
            node.pop(key, None)
        self._file_keys = flatten(node).keys() - own_sweeps
        if inherited := {key: one for key, one in (sources.inherited or {}).items() if key not in chosen}:
            node = as_written(OmegaConf.merge(literal(inherited), node))
        _register_primary(node, _register_stored(stored) if stored else "config")
        words = [*(f"{g}={name}" for g, name in chosen.items() if g not in own_sweeps), *sources.overrides]
        self._multirun = sources.multirun or self._mode_is_multirun(words)
        self._overrides = [_prepared(text, self._multirun) for text in words]
        if stored:
            self._overrides = [text for text in self._overrides if not _restates(text, stored)]
        self._shipped = self.loader.load_configuration("_hydra", [], RunMode.RUN)

    def _mode_is_multirun(self, words: Sequence[str]) -> bool:
        single = [text for text in words if not grammar.is_sweep(text)]
        deciding = [
            _prepared(one, False) for one in single if grammar.key_of(one) in ("experiment", "hydra.mode")
        ]
        return single != words and self.compose(deciding).hydra.mode == RunMode.MULTIRUN

    def cells(self, plan: Callable[[Composed], object] | None = None) -> list[Composed]:
        """Return every cell of the sweep, including those that an experiment sweeps by itself.

        `plan` raises an `InputError` for a cell that cannot run. It tells which lanes can take a script or rubric.
        """
        jobs, self.notes = fitted_to_lanes(
            list(self._jobs(self._overrides, self._multirun)), partial(self._refusal, plan)
        )
        cells = [self._shared(*job).cell(*job) for job in self._without_other_lanes_keys(jobs)]
        for cell in () if self._reopens else cells:
            check_key_variables(cell.values)
        return cells

    def _jobs(self, overrides: Sequence[str], multirun: bool, outer: tuple[str, ...] = ()) -> Iterator[Job]:
        jobs, own = grammar.expand(overrides, multirun, self.loader)
        swept = (*outer, *own)
        for job in jobs:
            try:
                config = self._shared(job, swept).config
            except InputError:
                # Another lane of the sweep may know the key. If none does, it is refused later.
                config = self._shared(Job(tuple(job), ()).common, ()).config
            given = {grammar.key_of(text) for text in job} | self._file_keys
            params = flatten(as_written(config.hydra.sweeper).get("params") or {})
            more = [_prepared(f"{k}={v}", True) for k, v in params.items() if grammar.key_of(k) not in given]
            inner_jobs, inner_swept = grammar.expand(more, True, self.loader)
            if inner_swept and config.hydra.mode == RunMode.RUN and not self._multirun:
                raise InputError(f"hydra.mode is RUN, but hydra.sweeper.params sweeps {inner_swept[0]}")
            if "experiment" in map(grammar.key_of, more):
                # An experiment may sweep in its turn.
                yield from self._jobs([*job, *more], True, swept)
            else:
                yield from (Job((*job, *inner), (*swept, *inner_swept)) for inner in inner_jobs)

    def _refusal(self, plan: Callable[[Composed], object] | None, others: Sequence[str], text: str) -> str:
        """Return why the lane that `others` choose cannot take one more override, or "" if it can."""

        def fault(overrides: Sequence[str]) -> str:
            try:
                config = self._shared(overrides, ()).config
                if plan and is_choice(text):
                    cell = Composed.of(config)
                    plan(replace(cell, values=cell.values | {"lane": _known_keys(cell.values["lane"])}))
            except InputError as error:
                return str(error)
            return ""

        group, *keys = grammar.key_of(text).split(".")
        if group == "lane" and text.startswith("+"):
            names = option_names(self._shared(others, ()).config.lane)
            return (
                f"unknown key 'lane.{keys[0]}'.{suggestion(keys[0], names)}"
                if names and keys[0] not in names
                else ""
            )
        reason = fault([*others, text])
        # A lane that cannot run without the override either must not hide its own fault.
        return reason if reason and not fault(others) else ""

    def _without_other_lanes_keys(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """Delete from each lane the keys that a file has set for another lane of the sweep."""
        one_of_each = {job.lane: job for job in jobs}
        if len(one_of_each) < 2:
            return jobs
        nodes = {lane: self._shared(*job).config.lane for lane, job in one_of_each.items()}
        names = {lane: option_names(node) or set(node) for lane, node in nodes.items()}
        known = set[str]().union(*names.values())
        deleted = {
            lane: [f"~lane.{key}" for key in node if key in known - names[lane]]
            for lane, node in nodes.items()
        }
        return [Job((*job.overrides, *deleted[job.lane]), job.swept) for job in jobs]

    def _shared(self, job: Sequence[str], swept: Sequence[str]) -> _Shared:
        """Return the config for this job.

        Composing is slow, so cells that differ only in plain values share one config, which is set anew.
        """
        by_key = {grammar.key_of(text): text for text in job}
        free = [key for key in swept if not self._is_group(key) and _stands_alone(key, by_key)]
        plain = {key: value for key in free if (value := grammar.plain_value(by_key[key])) is not None}
        shape = tuple(key if key in plain else text for key, text in by_key.items())
        if shape not in self._loaded:
            self._loaded[shape] = _Shared(self.load(job))
        self._loaded[shape].set(plain)
        return self._loaded[shape]

    def load(self, overrides: Sequence[str]) -> DictConfig:
        """Return one cell's config, with Hydra's own keys carried out."""
        config = self.compose(overrides)
        hydra_keys.refuse_idle_keys(config, self._shipped, self._typed | self._file_keys)
        is_sweep = self._multirun or config.hydra.mode == RunMode.MULTIRUN or config.hydra.sweeper.params
        key = hydra_keys.folder_key(config, bool(is_sweep), self._typed, self._file_keys)
        hydra_keys.settle(config, key, self.sources.started)
        if "${now:" in str(as_written(config)["output_dir"]):
            self.timed_folder_key = key
        return config

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        try:
            return self.loader.load_configuration(PRIMARY, list(map(for_hydra, overrides)), RunMode.RUN)
        except (ValueError, LookupError, AttributeError) as error:
            # Hydra lets these out for a group's choice that is no name, and for damage to its own keys.
            raise InputError(hints.not_a_name(overrides) or f"Hydra refuses the config: {error!r}") from None
        except MissingConfigException as error:
            raise InputError(hints.unknown_name(error, overrides)) from None
        except HydraException as error:
            unknown = re.match(r"Could not override '([^']+)'\.\s+To append to your config", str(error))
            if not unknown:
                raise
            choices = [text for text in overrides if grammar.key_of(text) in GROUPS]
            keys = flatten(as_written(self.compose(choices)))
            raise InputError(hints.unknown_key(unknown[1], keys)) from None


@contextmanager
def composing(sources: Sources, stored: Composed | None = None) -> Iterator[Composer]:
    """Open a composer.

    Config errors raised inside come out as one `InputError`. `stored` replaces the shipped defaults.
    """
    try:
        with borrowed_hydra(sources.config_dir) as hydra:
            yield Composer(hydra, sources, stored)
    except SettingError as error:
        raise InputError(f"{_place_of(error.key, sources)}{error}") from None
    except RecursionError:
        raise InputError(f"the config is nested deeper than the limit of {MAX_DEPTH} levels") from None
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        if about_a_reference := hints.bad_reference(error):
            raise InputError(about_a_reference) from None
        lines = [str(cause).split("\n    full_key")[0] for cause in (error, error.__cause__) if cause]
        raise InputError(" ".join(": ".join(filter(None, lines)).split())) from None


def _prepared(override: str, multirun: bool) -> str:
    """Drop the plus of `+experiment=quick`: each of our groups is in the defaults list already."""
    return grammar.prepare(re.sub(rf"^\++(?=({'|'.join(GROUPS)})=[^{{])", "", override), multirun)


def for_hydra(override: str) -> str:
    """Hydra takes `user=null` only in a file. On the command line, it spells that `~user`."""
    return f"~{override[:-5]}" if override in ("user=null", "writer=null", "experiment=null") else override


def _known_keys(lane: dict[str, Any]) -> dict[str, Any]:
    names = option_names(lane) or lane
    return {key: value for key, value in lane.items() if key in names}


def _stands_alone(key: str, by_key: Mapping[str, str]) -> bool:
    """Say whether no other override sets a part or a parent of this key."""
    others = [other for other, text in by_key.items() if other not in GROUPS or "={" in text]
    return sum(grammar.is_under(key, [other]) or grammar.is_under(other, [key]) for other in others) == 1


def _references_in(node: Any) -> str:
    """Return all the texts in unresolved config that refer to other keys."""
    if isinstance(node, dict | list):
        return "".join(map(_references_in, node.values() if isinstance(node, dict) else node))
    return node if isinstance(node, str) and "${" in node else ""


def _are_numbers_on_their_own(plain: Mapping[str, Any], references: str) -> bool:
    """Say whether these are numbers that no other value depends on.

    A role's settings never are, since they decide whether a helper gets its key.
    """
    parts = (part for key in plain for part in key.split("."))
    felt = any(part in references or part in (*ROLES, "gates") or not part.isidentifier() for part in parts)
    return not felt and all(isinstance(value, int | float) for value in plain.values())


def with_values(values: dict[str, Any], plain: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of the values in which these dotted keys are set."""
    changed = deepcopy(values)
    for key, value in plain.items():
        *parents, last = key.split(".")
        node = changed
        for parent in parents:
            node = node[parent]
        node[last] = value
    return changed


def _resolved(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node


def _host(model: dict[str, Any]) -> object:
    """Return who gets this model's calls: its server, or else its provider and any that its name points to."""
    named_provider = str(model.get("name")).rpartition("/")[0].split("/")[0]
    return model.get("api_base") or (model.get("provider"), named_provider)


def _register_stored(stored: Composed) -> str:
    store = ConfigStore.instance()
    values = literal(stored.values)
    values |= {"gates": stored.gate_sources["gates"], "lane": values["lane"] | stored.gate_sources["lane"]}
    values["rubric"] |= stored.gate_sources.get("rubric", {})
    present = [group for group in _SCORING_GROUPS if values.get(group)]
    for group in present:
        store.store(group=group, name="_stored", node=values.pop(group))
    choices = [{group: "_stored" if group in present else None} for group in _SCORING_GROUPS]
    store.store(name="_stored", node={"defaults": ["_self_", *choices], **values})
    return "_stored"


def literal(value: Any) -> Any:
    """Escapes `${` in values that are already resolved."""
    if isinstance(value, dict):
        return {key: literal(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [literal(inner) for inner in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _restates(override: str, stored: Composed) -> bool:
    """Say whether the override only repeats one of the stored run's factors.

    A stored run's factors are fixed, but the file or command that made it may still name them.
    """
    group, _, name = override.partition("=")
    if re.match(r"\W*hydra[./](?!(run|sweep)\.dir)", group):
        raise InputError(f"{group} does not apply to a stored run")
    if group not in GROUPS or group in _SCORING_GROUPS:
        return False
    node = stored.values.get(group, {})
    if name not in (node.get("name"), node.get("provider"), Path(node.get("path", "")).stem):
        raise InputError(
            f"a stored run keeps its {group}, so {override} cannot apply; only its scoring can change"
        )
    return True


def _register_primary(node: dict[str, Any], base: str) -> None:
    """Lays the user's settings over `base`."""
    listed = [entry for entry in node.pop("defaults", None) or [] if entry not in ("config", "_self_")]
    overriding = [entry for entry in listed if isinstance(entry, dict) and "override " in str(entry)]
    defaults = [
        "_hydra",
        base,
        *(entry for entry in listed if entry not in overriding),
        "_self_",
        *overriding,
    ]
    ConfigStore.instance().store(name=PRIMARY, node={"defaults": defaults, **node})


def _read_user_file(path: Path) -> dict[str, Any]:
    text = read_text(path)
    node = _folded(load_yaml(text, path, MAX_CONFIG_VALUES), path)
    for (group, key), typed in misread_numbers(text, node).items():
        node[group][key] = typed
    return node


def _folded(node: dict[str, Any], path: Path) -> dict[str, Any]:
    """Put top-level keys and threshold names in lower case, so that they match in any case."""
    folded = {str(key).strip().lower(): value for key, value in node.items()}
    if len(folded) < len(node):
        raise InputError(f"{path}: one key is given twice, in different letter case")
    if isinstance(folded.get("thresholds"), dict):
        folded["thresholds"] = _folded(folded["thresholds"], path)
    return folded


def _place_of(key: tuple[str | int, ...], sources: Sources) -> str:
    dotted = ".".join(map(str, key))
    if (
        not key
        or not sources.config_file
        or any(grammar.key_of(text) == dotted for text in sources.overrides)
    ):
        return ""
    if str(key[0]).lower() not in _read_user_file(sources.config_file):
        return ""
    return f"{sources.config_file}, line {yaml_line(read_text(sources.config_file), key)}: "
