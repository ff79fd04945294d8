"""A released cache key never moves, whatever the snapshot says."""

from dataclasses import dataclass

import pytest

from identity_eval.api import Profile, Request
from identity_eval.core.schema import digest
from identity_eval.models.config import ModelConfig
from tests.release.reading import cache_keys
from tests.release.stored import each_distinct_entry


@each_distinct_entry("cache_keys")
def test_a_call_keeps_its_cache_key(release, name, entry, run_in, tmp_path):
    assert cache_keys(run_in(tmp_path / "outputs", *entry["words"]).output_dir) == entry["keys"]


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
