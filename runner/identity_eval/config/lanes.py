"""In a sweep over lanes, gives each lane only the settings that it can use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from identity_eval.config.overrides import is_under, key_of
from identity_eval.core.errors import InputError

# What one lane may take and another not. A gate is never among these, since it must not be dropped.
_CHOICES = ("script", "script.path", "rubric", "probes")


class Job(NamedTuple):
    """The overrides of one cell, and the keys among them that are swept."""

    overrides: tuple[str, ...]
    swept: tuple[str, ...]

    @property
    def lane(self) -> str:
        return next((text for text in self.overrides if key_of(text) == "lane"), "")

    @property
    def common(self) -> list[str]:
        """The overrides that suit any lane."""
        return [text for text in self.overrides if not is_for_some_lanes(text)]


# Given overrides that suit a lane and one more, returns why the lane cannot take that one, or "".
Refusal = Callable[[Sequence[str], str], str]


def is_choice(override: str) -> bool:
    return key_of(override) in _CHOICES


def is_for_some_lanes(override: str) -> bool:
    return is_choice(override) or (
        key_of(override) != "lane" and is_under(key_of(override), ("lane", "rubric"))
    )


def fitted_to_lanes(jobs: Sequence[Job], refusal: Refusal) -> tuple[list[Job], list[str]]:
    """Return the jobs without what their lane refuses, and a note on each such override.

    A lane that takes some of a key's values runs those. One that takes none keeps its default.
    """
    first_jobs = {job.lane: job for job in reversed(jobs)}
    if len(first_jobs) < 2:
        return list(jobs), []
    given = dict.fromkeys(text for job in jobs for text in job.overrides if is_for_some_lanes(text))
    # The choices come first, since a rubric's keys depend on the rubric.
    texts = sorted(given, key=lambda text: not is_choice(text))
    refused = {lane: dict(_refused(job, texts, refusal)) for lane, job in reversed(first_jobs.items())}
    notes = []
    for text in texts:
        takers = [lane for lane in refused if text not in refused[lane]]
        if not takers:
            reasons = dict.fromkeys(own[text] for own in refused.values())
            raise InputError(f"no lane of this sweep can take {text}: {'; '.join(reasons)}")
        if len(takers) < len(refused):
            notes.append(f"{text} applies only to {' and '.join(takers)}.")
    fitted = (_without(job, refused[job.lane], texts) for job in jobs)
    return list(dict.fromkeys(filter(None, fitted))), notes


def _refused(job: Job, texts: Sequence[str], refusal: Refusal) -> Iterator[tuple[str, str]]:
    chosen: dict[str, str] = {}
    for text in texts:
        others = [one for key, one in chosen.items() if key != key_of(text)]
        if reason := refusal([*job.common, *others], text):
            yield text, reason
        elif is_choice(text):
            chosen.setdefault(key_of(text), text)


def _without(job: Job, refused: Mapping[str, str], texts: Sequence[str]) -> Job | None:
    """Return the job without the refused overrides, or None if its lane runs other values in their place."""
    dropped = {key_of(text) for text in job.overrides if text in refused}
    if any(key_of(text) in dropped for text in texts if text not in refused):
        return None
    kept = tuple(text for text in job.overrides if text not in refused)
    return Job(kept, tuple(key for key in job.swept if key not in dropped))
