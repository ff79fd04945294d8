"""Waivers for what was changed on purpose since a release. Any other difference from its record fails a test.

A waiver is a line `KIND NAME VALUE: reason` in changes.yaml, in the latest folder under releases/. It allows
that one VALUE, so the next change needs a new line. A failing test prints the line, and pytest lists all the
missing lines at its end.

    scorer SCORER VERSION    The scorer has this new version.
    lane LANE HASH           The lane tells agents something else. Each recorded command has its own hash.
    arm ARM HASH             The same for an arm.
    judge STUDY HASH         The judge gets these new calls in this study, so judged scores may differ.
    metric METRIC VERSION    With this version of its scorer, it has no value on that release's transcripts.
    comparison STUDY HASH    These figures in comparison.json differ. Its keys stay.
    estimates STUDY HASH     Only each side's own figure differs there, and no test or outcome.

A STUDY's hash is checked against the latest record, which repeats every study of the earlier ones.

No line excuses a lost name, a changed cache key or a stored file that does not open. A new field on a lane or
an arm needs no line: derive the class from `Hashed`, and its default changes no fingerprint.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache

import pytest
import yaml

from tests.release.stored import RECORDS, releases

KINDS = ("scorer", "lane", "arm", "judge", "metric", "comparison", "estimates")
# Matches a line that `Changes.require` asks for, in the text of a failure.
MISSING_LINE = re.compile(rf"\b(?:{'|'.join(KINDS)}) \S+ \S+: REASON")


@dataclass(frozen=True)
class Changes:
    """The waivers since one release, each as `KIND NAME VALUE`."""

    waivers: frozenset[str]
    is_latest: bool

    def mention(self, *subjects):
        """Return whether any of these `KIND NAME`s has a waiver, for whatever value."""
        return any(waiver.rpartition(" ")[0] in subjects for waiver in self.waivers)

    def require(self, *changes):
        """Fail, with the lines to add, unless each change has its waiver.

        A change is a list of the `KIND NAME`s that could have caused it, and its new value.
        """
        missing = [
            f"{first} {value}: REASON" + "".join(f"  # or: {other}" for other in others)
            for (first, *others), value in changes
            if not any(f"{subject} {value}" in self.waivers for subject in (first, *others))
        ]
        if missing:
            path = f"tests/release/releases/{releases()[-1]}/changes.yaml"
            pytest.fail("\n".join([f"If this change is meant, add to {path}:", *missing]), pytrace=False)

    def require_for_study(self, subjects, difference):
        """Require a waiver for what differs in a study. Only the latest record checks the hash."""
        if self.is_latest or not self.mention(*subjects):
            self.require((subjects, short_hash(difference)))


def short_hash(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def parts_of(entry):
    """Return the lane and then the arms of a recorded command, each as `KIND NAME`."""
    return sorted(entry["parts"], key=lambda part: not part.startswith("lane "))


def lines_of(release):
    return yaml.safe_load((RECORDS / release / "changes.yaml").read_text(encoding="utf-8")) or {}


@cache
def changes_since(release):
    since = releases()[releases().index(release) :]
    return Changes(frozenset(line for later in since for line in lines_of(later)), len(since) == 1)
