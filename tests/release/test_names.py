"""Every name that a release offered is still there, and takes what it took."""

import re

import pytest

from identity_eval.api import Arm, Lane
from identity_eval.core.plugins import build
from identity_eval.scoring.rubric import build_rubric
from tests.release import commands, signatures
from tests.release.changes import KINDS, lines_of
from tests.release.reading import composed, config_keys, flags_of
from tests.release.stored import each_entry, each_release, recorded


@each_release
def test_the_python_api_takes_every_call_that_it_took(release):
    current = signatures.describe(signatures.supported_names())
    assert signatures.breaks(recorded(release, "api"), current) == []


def _released(text, seed=0): ...


@pytest.mark.parametrize(
    ("now", "problems"),
    [
        (lambda text, seed=0, style=None, *, more=1: ..., []),
        (lambda text="", seed=0: ..., []),
        (lambda words, seed=0: ..., ["lost text", "now requires words", "took text, seed in that order"]),
        (lambda text, seed: ..., ["lost seed=", "now requires seed"]),
        (lambda text, style=None, seed=0: ..., ["took text, seed in that order"]),
        (lambda text, *, seed=0: ..., ["took text, seed in that order"]),
        (3, ["was function, and is value"]),
    ],
)
def test_a_signature_may_grow_but_not_shift(now, problems):
    found = signatures.breaks(signatures.describe({"f": _released}), signatures.describe({"f": now}))
    assert found == [f"f: {problem}" for problem in problems]


@each_entry("flags")
def test_a_command_keeps_its_flags(release, name, entry):
    assert flags_of(name).items() >= entry.items()


@each_entry("config_keys", quick=["lane=divergence", "model=openai"])
def test_a_config_choice_keeps_its_keys(release, name, entry):
    # One seed spares composing every replicate of an experiment.
    assert set(entry["keys"]) - config_keys(composed(*entry["words"], "seed=0")) == set()


@each_entry("plugins")
def test_a_target_is_still_built_from_the_config_that_the_release_gave_it(release, name, entry, server):
    group = name.partition("=")[0]
    if group == "rubric":
        assert [scorer.name for scorer in build_rubric(entry["scorers"])] == list(entry["scorers"])
    else:
        address = {"api_base": server.url} if entry.get("api_base") == commands.SERVER else {}
        assert build(entry | address, group, {"lane": Lane, "arm": Arm}[group]).name == entry["name"]


@each_release
def test_each_waiver_has_a_known_kind_one_value_and_a_reason(release):
    form = re.compile(rf"({'|'.join(KINDS)}) [^*\s]+ [^*\s]+")
    lines = lines_of(release).items()
    assert [line for line, why in lines if not form.fullmatch(line) or why in (None, "REASON")] == []
