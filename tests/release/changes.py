"""What was changed on purpose since a release. Any other difference from its record fails a test.

Add a line, `KIND NAME: reason`, to changes.yaml in the latest folder under releases/:

    scorer coherence: reads denials       Its version or its rubric entry changed. NAME may hold a `*`.
    lane narrative: asks for more words   It tells agents something else, so its fingerprint must change too.
    arm avf: gives other advice           The same for an arm.
    judge: sits an exam                   Judges get other calls, so judged scores may differ.
    metric pressure/x: needs a new turn   It has no value on that release's transcripts. It keeps its name.
    comparison: corrects an interval      The figures in comparison.json differ. Its keys stay.
    estimates: are cut to their scale     Only each side's own figure differs there, and no test or outcome.

No line excuses a lost name, a changed cache key or a stored file that does not open. A new field on a lane or
an arm needs no line: derive the class from `Hashed`, and its default changes no fingerprint.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import yaml

from tests.release.stored import RECORDS, releases


@dataclass(frozen=True)
class Changes:
    """Each line's `KIND NAME`."""

    listed: tuple[str, ...]

    def has(self, *changes):
        return any(fnmatchcase(change, pattern) for change in changes for pattern in self.listed)

    def reword(self, entry):
        """Whether the lane or an arm of this recorded command tells agents something else."""
        return self.has(*entry["parts"])

    def rescore(self, study):
        return self.rejudge(study) or self.has(*(f"scorer {name}" for name in study["versions"]))

    def rejudge(self, study):
        return bool(study["judged"]) and self.has("judge", *(f"scorer {name}" for name in study["judged"]))


def lines_of(release):
    return yaml.safe_load((RECORDS / release / "changes.yaml").read_text(encoding="utf-8")) or {}


def changes_since(release):
    since = releases()[releases().index(release) :]
    return Changes(tuple(change for later in since for change in lines_of(later)))


def advice(change):
    path = f"tests/release/releases/{releases()[-1]}/changes.yaml"
    return f"If this is meant, add the line '{change}: REASON' to {path}; see tests/release/changes.py."
