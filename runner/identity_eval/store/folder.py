"""The run folder, which is the truth about a cell."""

import io
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict
from ruamel.yaml import YAML

from identity_eval.core import large_yaml, sealing
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.core.files import (
    MAX_DEPTH,
    MAX_YAML_VALUES,
    json_text,
    load_yaml,
    read_text,
    write_json,
    write_text,
)
from identity_eval.core.item import Rating
from identity_eval.core.metric import Metrics, Reading
from identity_eval.core.paths import user_path
from identity_eval.core.schema import Frozen
from identity_eval.core.stored_settings import fingerprinted, without_secrets
from identity_eval.core.text.reasoning import without_reasoning
from identity_eval.models.usage import Usage
from identity_eval.personas.profile import Profile
from identity_eval.scoring.exam import ExamResult
from identity_eval.scoring.scorer import ReviewLabels, Transcript
from identity_eval.store.result import FORMAT, TOOL_VERSION, Result, Status
from identity_eval.store.upgrade import FIRST_FORMAT, upgraded

M = TypeVar("M", bound=BaseModel)
_Settings = Annotated[dict[str, Any], AfterValidator(fingerprinted)]

# What every release has written to config.yaml.
_CONFIG_SECTIONS = {
    **{section: {"provider", "name"} for section in ("model", "judge")},
    **{section: {"path"} for section in ("axis", "contrast", "script")},
    **{section: {"name"} for section in ("arm", "lane")},
    "rubric": {"name", "scorers"},
    "compare": {"primary"},
}

_MOST_ITEMS_INDENTED = 20_000
# The folder, within a run folder, of its earlier measurements.
MEASUREMENTS = "measurements"


def _shown_factors(factors: dict[str, Any]) -> dict[str, Any]:
    """Hide the private values of swept settings. The standard factors are public."""
    return factors | without_secrets({key: value for key, value in factors.items() if "." in key})


class Inputs(Frozen):
    """inputs.json: all that scoring needs of what went into the run."""

    format: int = FORMAT
    fingerprint: str
    factors: Annotated[dict[str, Any], AfterValidator(_shown_factors)]
    factor_content: _Settings
    axis: Profile
    # These two are only shown in the report. Releases up to 0.3.0 stored neither.
    contrast: Profile | None = None
    arm_meaning: str = ""
    script: dict[str, Any]
    notes: tuple[str, ...]
    sealed: bool
    tool_names: tuple[str, ...]
    gate_sources: dict[str, Any]
    # The files behind the hashes in `factor_content`, so that a label can say which one changed.
    file_names: dict[str, str] = {}
    # The keys that the command line set. Their values are in config.yaml.
    overridden: tuple[str, ...] = ()

    def unfinished(self, error: str | None = None, **fields: Any) -> Result:
        """Return the result of a cell that has no verdict: one that failed, or else one that is not done."""
        status: Status = "interrupted" if error is None else "failed"
        return Result(status=status, error=error, factors=self.factors, sealed=self.sealed, **fields)


class Collection(Frozen):
    """collection.json: written last, so it also says that the transcript is whole."""

    format: int = FORMAT
    # The version of identity-eval that collected it, where that is known.
    tool_version: str | None = None
    exchanges: int
    transcript_bytes: int
    usage: Usage
    findings: dict[str, Any] = {}
    notes: tuple[str, ...] = ()
    unverified: bool = False
    # What other models took while it was collected, by role.
    helper_usage: dict[str, Usage] = {}
    # None where the time is not known.
    finished: datetime | None = None
    # Its number among the run's measurements, and the `command_time` that no reply of the subject is older than.
    measurement: int = 1
    since: int = 0
    # Set by the upgrade, where collecting again could mend what an earlier release stored.
    outdated: bool = False

    @property
    def worth_retrying(self) -> bool:
        usages = (self.usage, *self.helper_usage.values())
        return self.outdated or any(usage.worth_retrying for usage in usages)


class Scored(Frozen):
    """One scorer's output, with the rubric version and judge that made it."""

    version: str
    judge: str | None = None
    judge_settings: _Settings | None = None
    reading: Reading | None = None
    # The judge's setting of this name, which is no part of its identity since it changes no reply.
    logprobs: bool | None = None
    marks: tuple[ExamResult, ...] = ()
    # Whether the judge was examined on every question that it was asked.
    examined: bool = False
    usage: Usage | None = None
    # Set where the writer is another model than the judge.
    writer_settings: _Settings | None = None
    writer_usage: Usage | None = None
    # Where set, each turn's scores are also listed under this name in the file's `turns`.
    codes: str | None = None
    # Set by the upgrade, where scoring again could mend what an earlier release stored.
    outdated: bool = False
    # What the judge told the scorer, by `rating_key`. The first release did not keep these.
    ratings: dict[str, Rating] | None = None
    # People's mean label of each sheet row that has one. None where no sheet was given.
    labels: dict[str, float] | None = None
    # Those of `labels` that correct nothing: their question is no longer asked, or later labels took their place.
    retired_rows: tuple[str, ...] = ()
    # Set where the latest labels are of whole conversations.
    conversation_labels: ReviewLabels | None = None
    metrics: Metrics

    @property
    def worth_retrying(self) -> bool:
        usages = (self.usage, *(mark.usage for mark in self.marks))
        return self.outdated or any(usage and usage.worth_retrying for usage in usages)


def metrics_of(scores: Mapping[str, Scored]) -> Metrics:
    """Return the metrics of all these scorers."""
    return {name: metric for scored in scores.values() for name, metric in scored.metrics.items()}


class _Scores(BaseModel):
    model_config = ConfigDict(extra="ignore")

    scorers: dict[str, Scored]


class _Sweep(BaseModel):
    cells: list[str]


@dataclass(frozen=True)
class RunFolder:
    """One cell's folder on disk. A lane may read it; only the runner writes to it."""

    path: Path

    @property
    def is_encrypted(self) -> bool:
        """Whether it is a run on a sealed set that opens only with the passphrase. Earlier releases made none."""
        return sealing.is_sealed_file(self.path / "inputs.json")

    def read(self, name: str) -> bytes | None:
        """Return the content of one of its files, or None if that is missing or damaged."""
        try:
            return self._opened((self.path / name).read_bytes(), name)
        except FileNotFoundError:
            return None

    def write(self, name: str, text: str) -> None:
        """Write a file that may quote the run's cases or replies."""
        write_text(self.path / name, sealing.as_stored(text, self.is_encrypted))

    def write_json(self, name: str, data: object, indent: int | None = 1) -> None:
        self.write(name, json_text(data, indent))

    @property
    def output_dir(self) -> Path:
        is_kept = self.path.parent.name == MEASUREMENTS and self.path.name.isdecimal()
        return self.path.parents[2] if is_kept else self.path.parent

    def config(self) -> dict[str, Any]:
        path = self.path / "config.yaml"
        try:
            config = load_yaml(read_text(path), path)
        except InputError as error:
            raise InputError(f"{error}; run its command again to restore it") from None
        for section, keys in _CONFIG_SECTIONS.items():
            if not isinstance(config.get(section), dict) or not config[section].keys() >= keys:
                raise InputError(f"{path}: `{section}` is not whole; run its command again to restore it")
        # It is written together with inputs.json, and has that file's format.
        return without_secrets(upgraded("config.yaml", config, self._format_of("inputs.json")))

    def inputs(self) -> Inputs:
        return self._required("inputs.json", Inputs)

    def result(self) -> Result | None:
        return self._read("result.json", Result)

    def collection(self) -> Collection | None:
        """Return the record of the collection, or None unless the transcript is there in full."""
        collection = self._read("collection.json", Collection)
        transcript = self.path / "transcript.jsonl"
        whole = (
            collection and transcript.exists() and transcript.stat().st_size == collection.transcript_bytes
        )
        return collection if whole else None

    def exchanges(self, most: int | None = None) -> tuple[Exchange, ...]:
        return tuple(islice(self.each_exchange(), most))

    def each_exchange(self) -> Iterator[Exchange]:
        """Yield the exchanges that are stored, also for a run that stopped early."""
        return self.exchanges_where(lambda line: True)

    def exchanges_where(self, is_wanted: Callable[[dict[str, Any]], bool]) -> Iterator[Exchange]:
        """Yield the exchanges whose stored fields pass a test. The others cost little time."""
        path = self.path / "transcript.jsonl"
        if path.exists():
            stored_format = self._format_of("collection.json")
            with path.open("rb") as lines:
                objects = (_json_object(self._opened(line, path.name)) for line in lines)
                for line in filter(is_wanted, filter(None, objects)):
                    yield Exchange.model_validate(upgraded("transcript.jsonl", line, stored_format))

    def transcript(self) -> Transcript:
        collection, exchanges, inputs = self.collection(), self.exchanges(), self.inputs()
        if collection is None or len(exchanges) != collection.exchanges:
            raise InputError(f"{self.path}: the transcript is not whole; run its command again to finish it")
        return Transcript(exchanges, inputs.axis, inputs.script, collection.findings)

    def scores(self) -> dict[str, Scored]:
        files = (self._read(name, _Scores) for name in ("scores.json", "judge.scores.json"))
        return {name: scored for file in files if file for name, scored in file.scorers.items()}

    def metrics(self) -> Metrics:
        """Return every scorer's metrics with their items, which result.json leaves out."""
        return metrics_of(self.scores())

    def write_inputs(self, config: dict[str, Any], inputs: Inputs) -> None:
        config = without_secrets(config)
        if not self._has_config(config):
            text = io.StringIO()
            YAML().dump(config, text)
            write_text(self.path / "config.yaml", text.getvalue())
        is_sealed = inputs.sealed and sealing.can_seal()
        write_text(self.path / "inputs.json", sealing.as_stored(json_text(inputs), is_sealed))

    @contextmanager
    def new_transcript(self) -> Iterator[Callable[[Exchange], None]]:
        """Open an empty transcript, since a resumed run replays its turns.

        An earlier whole one stays until this one is whole.
        """
        transcript = self.path / "transcript.jsonl"
        target = transcript.with_name(".transcript.retry") if self.collection() else transcript
        if target == transcript:
            self._forget_collection()
        is_sealed = self.is_encrypted
        with target.open("w", encoding="utf-8", buffering=1) as lines:

            def write(exchange: Exchange) -> None:
                # A user's own arm may leave reasoning in the text.
                exchange = without_reasoning(exchange)
                always = {"id": exchange.id, "prompt": exchange.prompt, "text": ""}
                # ASCII escapes keep U+2028 from looking like a line break to other readers.
                line = json.dumps(always | exchange.model_dump(mode="json", exclude_defaults=True))
                lines.write(sealing.as_stored(line, is_sealed) + "\n")

            yield write
        self._forget_collection()
        target.replace(transcript)

    def write_collection(self, **fields: Any) -> None:
        data = (self.path / "transcript.jsonl").read_bytes()
        collection = Collection(
            tool_version=TOOL_VERSION, exchanges=data.count(b"\n"), transcript_bytes=len(data), **fields
        )
        self.write_json("collection.json", collection)

    def write_scores(self, scores: dict[str, Scored]) -> None:
        for file, judged in (("scores.json", False), ("judge.scores.json", True)):
            chosen = {name: scored for name, scored in scores.items() if bool(scored.judge) == judged}
            if not chosen:
                (self.path / file).unlink(missing_ok=True)
                continue
            scorers = {name: scored.model_dump(exclude_defaults=True) for name, scored in chosen.items()}
            items = sum(len(one.items) for scored in chosen.values() for one in scored.metrics.values())
            data = {"format": FORMAT, "scorers": scorers} | _turn_codes(chosen.values())
            # Python indents JSON several times more slowly than it writes it.
            self.write_json(file, data, indent=1 if items <= _MOST_ITEMS_INDENTED else None)

    def write_result(self, result: Result) -> None:
        write_json(self.path / "result.json", result.as_json())

    def _has_config(self, config: dict[str, Any]) -> bool:
        """Say whether this config is stored already.

        Checking takes a small part of the time that writing YAML does.
        """
        try:
            stored = large_yaml.load(read_text(self.path / "config.yaml"), MAX_YAML_VALUES, MAX_DEPTH)
        except (InputError, yaml.YAMLError, ValueError, RecursionError, large_yaml.TooManyValuesError):
            return False
        return repr(stored) == repr(config)

    def _forget_collection(self) -> None:
        for name in ("collection.json", "scores.json", "judge.scores.json"):
            (self.path / name).unlink(missing_ok=True)

    def _required(self, name: str, model: type[M]) -> M:
        if (found := self._read(name, model)) is None:
            raise InputError(f"{self.path / name}: missing or damaged; run its command again to restore it")
        return found

    def _read(self, name: str, model: type[M]) -> M | None:
        """Read one JSON file, or return None. A damaged file counts as missing, so that a rerun makes it again."""
        if (data := self._json(name)) is None:
            return None
        try:
            return model.model_validate(upgraded(name, data, data["format"]) | {"format": FORMAT})
        # An upgrade meets a damaged file before the model does.
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    def _format_of(self, name: str) -> int:
        return int((self._json(name) or {}).get("format", FIRST_FORMAT))

    def _opened(self, stored: bytes, name: str) -> bytes | None:
        try:
            return sealing.opened(stored, self.path / name)
        except InputError:
            if name == "inputs.json":
                raise
            # If that file opens, the passphrase is right, and this one is damaged.
            self.read("inputs.json")
            return None

    def _json(self, name: str) -> dict[str, Any] | None:
        if (data := _json_object(self.read(name))) is None:
            return None
        if data.setdefault("format", FIRST_FORMAT) not in range(FIRST_FORMAT, FORMAT + 1):
            raise InputError(
                f"{self.path / name}: format {data['format']} needs a newer identity-eval; "
                f"version {TOOL_VERSION} reads formats up to {FORMAT}"
            )
        return data


def _json_object(text: bytes | None) -> dict[str, Any] | None:
    with suppress(ValueError):
        return data if isinstance(data := json.loads(text or ""), dict) else None
    return None


def check_writable(folder: Path, way_out: str) -> None:
    """Refuse a folder that is read-only. `way_out` tells the user what to do about it."""
    if folder.exists() and not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only. {way_out}")


def find_runs(directory: Path) -> list[RunFolder]:
    """Return the run folder itself, the cells of a sweep folder, or every run in an output folder."""
    directory = user_path(directory).absolute()
    if (directory / "inputs.json").exists():
        return [RunFolder(directory)]
    if (directory / "sweep.json").exists():
        cells = RunFolder(directory)._required("sweep.json", _Sweep).cells
        paths = [directory.parent / name for name in cells]
    else:
        paths = sorted(path.parent for path in directory.glob("*/inputs.json"))
    if not paths:
        raise InputError(f"{directory}: not a run folder, and holds none")
    return [RunFolder(path) for path in paths]


def sweeps_that_hold(cells: Iterable[Path], output_dir: Path) -> dict[Path, list[RunFolder]]:
    """Return each sweep folder that has any of these run folders as a cell, with all of its cells."""
    wanted, sweeps = {path.resolve() for path in cells}, {}
    for listing in sorted(output_dir.glob("*/sweep.json")):
        # A damaged list names no cell.
        with suppress(InputError):
            sweeps[listing.parent] = find_runs(listing.parent)
    return {path: own for path, own in sweeps.items() if any(one.path.resolve() in wanted for one in own)}


def _turn_codes(scores: Iterable[Scored]) -> dict[str, Any]:
    turns: dict[str, dict[str, dict[str, float | None]]] = defaultdict(lambda: defaultdict(dict))
    for scored in scores:
        for name, metric in scored.metrics.items():
            for item in metric.items if scored.codes and not metric.correction else ():
                turns[item.id][str(scored.codes)][name.rsplit("/", 1)[-1]] = item.value
    return {"turns": turns} if turns else {}
