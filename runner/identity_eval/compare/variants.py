"""Groups the runs that are replicates of each other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from identity_eval.compare.runs import Instrument, StoredRun, grouped
from identity_eval.core.schema import digest


@dataclass(frozen=True)
class Origin:
    """Says why runs with the same factors are not replicates. A field is set only if it tells such runs apart."""

    # The output folder, where a seed was run in several.
    folder: Path | None = None
    # A hash of what the lane loaded, where its data files changed.
    data: str | None = None
    # Counts the copies of a seed that nothing else tells apart.
    repeat: int = 1
    # The seed of an unverified run. Such a run is shown alone, and is never pooled or compared.
    unverified_seed: int | None = None


@dataclass(frozen=True, eq=False)
class Variant:
    """Holds complete runs that differ only in their seed."""

    runs: tuple[StoredRun, ...]
    origin: Origin

    @property
    def first(self) -> StoredRun:
        return self.runs[0]

    @property
    def lane(self) -> str:
        return self.first.lane

    @property
    def is_verified(self) -> bool:
        return self.origin.unverified_seed is None

    @cached_property
    def copies(self) -> list[list[StoredRun]]:
        """Group the runs by what the agent said. Each group is one replicate, and its first run stands for it."""
        if len(self.runs) == 1:
            return [[self.first]]
        groups: list[list[StoredRun]] = []
        for run in sorted(self.runs, key=lambda run: (-len(run.said.answers), run.seed)):
            if same := next((group for group in groups if run.said.repeats(group[0].said)), None):
                same.append(run)
            else:
                groups.append([run])
        return sorted(groups, key=lambda group: self.runs.index(group[0]))

    @property
    def distinct_runs(self) -> list[StoredRun]:
        return [group[0] for group in self.copies]

    @cached_property
    def hardly_varies(self) -> bool:
        """Whether its transcripts differ, but only in a small part, as a server's often do at temperature 0."""
        runs = self.distinct_runs
        return len(runs) > 1 and all(
            any(run.said.mostly_repeats(other.said) for other in runs if other is not run) for run in runs
        )

    @cached_property
    def metric_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for run in self.runs for name in run.metrics))

    def instrument(self, metric: str) -> Instrument:
        return next((run.instruments[metric] for run in self.runs if metric in run.instruments), Instrument())


def variants_of(runs: Iterable[StoredRun]) -> list[Variant]:
    """Group runs into variants, in order of first appearance. Unfinished runs are left out."""
    complete = (run for run in runs if run.complete)
    alike = grouped(complete, lambda run: (*run.subject.values(), run.scoring))
    return [variant for same_factors in alike for variant in _split_by_origin(same_factors)]


def _split_by_origin(runs: Sequence[StoredRun]) -> list[Variant]:
    """Separate the runs that are not true replicates: the same seed run twice, or runs whose data files changed."""
    by_folder, by_data = _seed_recurs_across_folders(runs), _data_changed(runs)
    copies: Counter[tuple[Origin, int]] = Counter()
    members: dict[Origin, list[StoredRun]] = {}
    for run in runs:
        origin = Origin(
            folder=run.folder.path.parent if by_folder else None,
            data=digest(run.loaded) if by_data else None,
            unverified_seed=run.seed if run.result.unverified else None,
        )
        copies[origin, run.seed] += 1
        members.setdefault(replace(origin, repeat=copies[origin, run.seed]), []).append(run)
    return [Variant(tuple(own), origin) for origin, own in members.items()]


def _seed_recurs_across_folders(runs: Sequence[StoredRun]) -> bool:
    seeds = {run.seed for run in runs}
    folders = {run.folder.path.parent for run in runs}
    return len(seeds) < len(runs) and len(folders) > 1


def _data_changed(runs: Sequence[StoredRun]) -> bool:
    """Return whether the lane's data changed between these runs.

    Some lanes load different data for each seed, so data that matches the seeds one to one is no change.
    """
    loads = {(run.seed, digest(run.loaded)) for run in runs}
    seeds, versions = {seed for seed, _ in loads}, {data for _, data in loads}
    one_to_one = len(loads) == len(seeds) == len(versions)
    return len(versions) > 1 and not one_to_one
