"""Makes short, readable labels that tell variants apart."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from identity_eval.compare.runs import grouped
from identity_eval.compare.variants import (
    FACTORS,
    UNSET,
    Levels,
    Variant,
    as_level,
    declared_levels,
    factor_of,
)
from identity_eval.core.schema import Frozen, digest, flatten
from identity_eval.core.text.formatting import abridged, listed

# One setting, for each of several variants.
Column = Mapping[Variant, Any]

_HASH = re.compile(r"[0-9a-f]{8,}")
_MOST_NAMES = 2


class Sides(Frozen):
    """Holds the names of two variants that are compared."""

    reference: str
    other: str
    # The levels that the two share, of those that vary in the sweep.
    where: str

    @property
    def title(self) -> str:
        return f"{self.other} against {self.reference}" + (f", at {self.where}" if self.where else "")


class Labels:
    """Labels each variant with what varies within its lane.

    If two different things have the same name, the label says how they differ.
    """

    def __init__(self, variants: Sequence[Variant]) -> None:
        self._levels = declared_levels(variants)
        # Sentences that say which run each numbered version is.
        self.legend: list[str] = []
        lanes = grouped(variants, lambda variant: variant.lane)
        for lane in lanes:
            for factor in FACTORS:
                self._add_differing_settings(factor, lane)
            self._add_origins(lane)
            self._keep_what_varies(lane)
        if len(lanes) > 1:
            self._levels = {one: {"lane": one.lane} | levels for one, levels in self._levels.items()}

    def of(self, variant: Variant) -> str:
        """Return the variant's label. It is empty if there is no other variant to tell it from."""
        return _in_words(self._levels[variant])

    def sides(self, reference: Variant, other: Variant) -> Sides:
        ours, theirs = self._levels[reference], self._levels[other]
        shared = {key: level for key, level in ours.items() if theirs.get(key) == level}

        def own(levels: Levels) -> str:
            apart = {key: level for key, level in levels.items() if key not in shared}
            return _in_words(apart) or " ".join(f"no {key}" for key in apart)

        return Sides(reference=own(ours), other=own(theirs), where=_in_words(shared))

    def _add_differing_settings(self, factor: str, lane: Sequence[Variant]) -> None:
        """Add each setting of the factor in which variants differ that have the same name for it."""

        def name(variant: Variant) -> tuple[str, ...]:
            return tuple(level for key, level in self._levels[variant].items() if factor_of(key) == factor)

        for same_name in grouped(lane, name):
            contents = {one: flatten({factor: one.content[factor]}) for one in same_name}
            for key in _differing_keys(contents.values()):
                column = {one: content.get(key) for one, content in contents.items()}
                if key == factor or any(_is_hash(value, key, one) for one, value in column.items()):
                    self._name_versions(key, column)
                else:
                    self._set(key, {one: as_level(value) for one, value in column.items()})

    def _add_origins(self, lane: Sequence[Variant]) -> None:
        folders = _folder_names(one.origin.folder for one in lane if one.origin.folder)
        self._set("from", {one: folders[one.origin.folder] if one.origin.folder else UNSET for one in lane})
        self._set("unverified", {one: UNSET if one.is_verified else f"seed{one.first.seed}" for one in lane})
        if changed := {one: one.origin.data for one in lane if one.origin.data}:
            self._name_versions("data", changed)
        if any(one.origin.repeat > 1 for one in lane):
            self._set("repeat", {one: str(one.origin.repeat) for one in lane})

    def _name_versions(self, key: str, hashes: Column) -> None:
        """Name the versions by their file paths if possible, otherwise by their output folders, otherwise by age."""
        what = self._what_changed(key, hashes)
        folders = _folder_names(one.first.folder.path.parent for one in hashes)
        by_path = {one: as_level(one.first.settings.get(f"{key}.path")) for one in hashes}
        by_folder = {one: f"{what} as in {folders[one.first.folder.path.parent]}".strip() for one in hashes}
        if names := next((names for names in (by_path, by_folder) if _tell_apart(names, hashes)), None):
            self._set(key, names)
        else:
            oldest_first = sorted(hashes, key=lambda one: one.first.collected_at)
            for number, same in enumerate(grouped(oldest_first, lambda one: digest(hashes[one])), start=1):
                level = f"{what} version {number}".strip()
                self._set(key, dict.fromkeys(same, level))
                self.legend.append(f"{key}={level} is that of the run {same[0].first.name}.")

    def _what_changed(self, key: str, hashes: Column) -> str:
        """Describe what differs: a factor's name, the files with different hashes, or parts of the lane's data."""
        if key in FACTORS:
            return self._levels[next(iter(hashes))][key]
        if key == "data" or factor_of(key) == "lane":
            return _listed(_differing_keys([one.first.loaded for one in hashes]))
        held = {one: set(_HASH.findall(as_level(value))) for one, value in hashes.items()}
        common = set.intersection(*held.values())
        files = {one.first.file_names.get(own, "") for one in hashes for own in held[one] - common}
        return _listed(sorted(files - {""}))

    def _keep_what_varies(self, lane: Sequence[Variant]) -> None:
        varying = _differing_keys([self._levels[one] for one in lane])
        for key in varying:
            column = {one: self._levels[one][key] for one in lane if key in self._levels[one]}
            short = abridged(column.values())
            self._set(key, {one: short[level] for one, level in column.items()})
        for variant in lane:
            levels = {key: self._levels[variant][key] for key in varying if key in self._levels[variant]}
            self._levels[variant] = _without_repeated_judge(levels)

    def _set(self, key: str, column: Mapping[Variant, str]) -> None:
        for variant, level in column.items():
            self._levels[variant][key] = level


def _in_words(levels: Levels) -> str:
    return " ".join(f"{key}={level}" for key, level in levels.items() if level != UNSET)


def _differing_keys(rows: Collection[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if len({digest(row.get(key)) for row in rows}) > 1]


def _is_hash(value: Any, key: str, variant: Variant) -> bool:
    """Say whether the value is a hash that we computed. One that the user wrote, such as a commit's, is not."""
    looks_like_one = isinstance(value, str | list) and _HASH.search(as_level(value))
    return bool(looks_like_one and value != variant.first.settings.get(key))


def _tell_apart(names: Mapping[Variant, str], hashes: Column) -> bool:
    """Say whether names and hashes match one to one."""
    pairs = {(names[one], digest(value)) for one, value in hashes.items()}
    return 1 < len(pairs) == len(set(names.values())) == len({hashed for _, hashed in pairs})


def _folder_names(folders: Iterable[Path]) -> dict[Path, str]:
    """Name each folder by the shortest end of its path that tells the folders apart."""
    distinct = set(folders)
    length = 1
    while len({folder.parts[-length:] for folder in distinct}) < len(distinct):
        length += 1
    return {folder: str(Path(*folder.parts[-length:])) for folder in distinct}


def _listed(names: Sequence[str]) -> str:
    return listed(names, _MOST_NAMES) if len(names) > _MOST_NAMES else ", ".join(names)


def _without_repeated_judge(levels: Levels) -> Levels:
    """Remove the judge's levels where they only repeat the model's."""
    return {
        key: level
        for key, level in levels.items()
        if factor_of(key) != "judge" or levels.get(key.replace("judge", "model", 1)) != level
    }
