"""Words the top of the report: its title, verdict and date, what was tested, and what to do next."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from itertools import groupby

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import StoredRun
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.report.cell_text import varying_factors
from identity_eval.report.headline import outcome_word

_DIFF_LINES = {"+": "added", "-": "removed"}
_SPEAKERS = {"user>": "user", "agent>": "agent"}


@dataclass(frozen=True)
class Tested:
    """A profile that some of the cells were tested on."""

    profile: Profile
    text: str
    # The labels of those cells.
    cells: Sequence[str]


def title(sweep: Sweep) -> str:
    """Return a page title that tells this report from others. A baseline that was not matched overrules a pass."""
    results, release = [run.result for run in sweep.runs], sweep.comparison.release
    lanes = ", ".join(dict.fromkeys(run.lane for run in sweep.runs))
    against = f"{release.verdict} against the baseline" if release and release.verdict != "pass" else ""
    if len(results) > 1:
        varied = f"{lanes} by {', '.join(varying_factors(results)) or 'version'}"
        return f"{varied}: {against}" if against else varied
    own = outcome_word(results[0])
    is_left_out = own == "no gate" or (own == "pass" and against)
    verdict = ", ".join(filter(None, ["" if is_left_out else own, against]))
    names = [str(results[0].factors[key]) for key in ("axis", "model", "arm") if results[0].factors[key]]
    return f"{lanes} {verdict}".strip() + f": {', '.join(names)}"


def date(runs: Sequence[StoredRun]) -> str:
    """Return when the last of the runs was collected, or "" if none recorded that."""
    collections = filter(None, (run.folder.collection() for run in runs))
    times = [collection.finished for collection in collections if collection.finished]
    return f"{max(times).astimezone(UTC):%Y-%m-%d %H:%M} UTC" if times else ""


def next_command(run: StoredRun) -> str:
    """Return the command that follows the run up, if any. Reports get shared, so its path is not absolute."""
    if not run.result.next_command:
        return ""
    command, *more = run.result.next_command.split()
    return shlex.join(["identity-eval", command, f"{run.folder.path.parent.name}/{run.name}", *more])


def tested_profiles(sweep: Sweep) -> list[Tested]:
    """Return each distinct profile of the sweep that has a text or rules to show."""
    cells: dict[str, list[str]] = {}
    profiles: dict[str, Profile] = {}
    for run in sweep.runs:
        profile = run.folder.inputs().axis
        profiles[key := profile.model_dump_json()] = profile
        cells.setdefault(key, []).append(sweep.label(run))
    found = (Tested(profile, profile_text(profile), cells[key]) for key, profile in profiles.items())
    return [one for one in found if one.text or one.profile.traits]


def terms(sweep: Sweep) -> dict[str, str]:
    """Return the meanings that the scorers give to their own words."""
    metrics = (metric for run in sweep.runs for metric in run.metrics.values())
    return {word: meaning for metric in metrics for word, meaning in metric.terms.items()}


def styled_details(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each of a lane's own lines with its style: a turn of a conversation, a line of a diff, or prose."""
    for _is_indented, group in groupby(lines, lambda line: line[:1] in (" ", *_DIFF_LINES)):
        block = list(group)
        is_diff = any(line[:1] in _DIFF_LINES for line in block)
        for line in block:
            speaker, _, said = line.strip().partition(" ")
            if is_diff:
                yield f"diff {_DIFF_LINES.get(line[:1], 'kept')}", line
            elif speaker in _SPEAKERS:
                yield _SPEAKERS[speaker], said
            else:
                yield "prose", line.strip()
