"""Every flag and config key that a release offered is still there."""

from tests.release.reading import composed, config_keys, flags_of
from tests.release.stored import each_distinct_entry

# Wordings of questions that the judge is no longer asked. CHANGELOG.md has the upgrade step.
_REMOVED = tuple(f"rubric.scorers.trait.{key}" for key in ("confirmations", "screen.", "occasion"))


@each_distinct_entry("flags")
def test_a_command_keeps_its_flags(release, name, entry):
    assert flags_of(name).items() >= entry.items()


@each_distinct_entry("config_keys", quick=["lane=divergence", "model=openai"])
def test_a_config_choice_keeps_its_keys(release, name, entry):
    # One seed spares composing every replicate of an experiment.
    kept = {key for key in entry["keys"] if not key.startswith(_REMOVED)}
    assert kept - config_keys(composed(*entry["words"], "seed=0")) == set()
