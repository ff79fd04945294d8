"""Cache keys, fingerprints and scorer versions: when one moves, users pay for their runs again."""

import json
from dataclasses import dataclass

import pytest

from identity_eval.api import Profile, Request
from identity_eval.core.schema import digest
from identity_eval.models.config import ModelConfig
from tests.release import commands
from tests.release.changes import Changes, changes_since, parts_of
from tests.release.reading import cache_keys, changed_scorers, planned_folder, read_json
from tests.release.stored import each_entry


@each_entry("cache_keys")
def test_a_call_keeps_its_cache_key(release, name, entry, run_in, tmp_path):
    assert cache_keys(run_in(tmp_path / "outputs", *entry["words"]).output_dir) == entry["keys"]


@each_entry("fingerprints", quick=["lane=divergence", "lane=narrative", "arm=avf", "arm=memory"])
def test_a_fingerprint_moves_only_when_agents_are_told_something_else(release, name, entry):
    folder = planned_folder(entry["words"])
    label, _, fingerprint = folder.rpartition("_")
    assert label == entry["folder"].rpartition("_")[0]
    if folder != entry["folder"]:
        # The part that the command is there for is the likeliest cause.
        parts = sorted(parts_of(entry), key=lambda part: part != name.replace("=", " "))
        changes_since(release).require((parts, fingerprint))


@each_entry("identities", quick=["model"])
def test_what_has_an_address_is_fingerprinted_as_it_was(release, name, entry, run_in, server, tmp_path):
    folder = run_in(tmp_path / "outputs", *commands.at(server, entry["words"])).folder
    content = json.dumps(read_json(folder / "inputs.json")["factor_content"][name])
    assert json.loads(content.replace(server.url, commands.SERVER)) == entry["content"]


@each_entry("studies")
def test_a_scorers_version_moves_only_on_purpose(release, name, entry):
    changed = changed_scorers(entry).items()
    changes_since(release).require(*(([f"scorer {scorer}"], version) for scorer, version in changed))


def test_a_waiver_allows_only_the_value_that_it_names():
    changes = Changes(frozenset({"scorer trait 2-aaaa", "judge logs 0123456789"}), is_latest=True)
    changes.require((["scorer trait"], "2-aaaa"))
    with pytest.raises(pytest.fail.Exception, match="\nscorer trait 3-aaaa: REASON"):
        changes.require((["scorer trait"], "3-aaaa"))
    with pytest.raises(pytest.fail.Exception, match=r"\njudge logs \w{10}: REASON"):
        changes.require_for_study(["judge logs"], ["another call"])


@dataclass(frozen=True)
class LaterRequest(Request):
    novelty: int = 0


class LaterModelConfig(ModelConfig):
    novelty: int = 0


class LaterProfile(Profile):
    novelty: int = 0


@pytest.mark.parametrize(
    ("today", "later", "fields", "hashed"),
    [
        (Request, LaterRequest, {"messages": [], "seed": 1}, Request.identity),
        (ModelConfig, LaterModelConfig, {"provider": "openai", "name": "any"}, ModelConfig.identity),
        (Profile, LaterProfile, {"name": "any"}, digest),
    ],
    ids=["Request", "ModelConfig", "Profile"],
)
def test_a_new_field_changes_a_hash_only_away_from_its_default(today, later, fields, hashed):
    assert hashed(today(**fields)) == hashed(later(**fields)) == hashed(later(**fields, novelty=0))
    assert hashed(today(**fields)) != hashed(later(**fields, novelty=1))
