"""The manual's example of a lane and a scorer that live outside the package."""

import shutil
import sys

import pytest

from identity_eval.core.paths import DATA_ROOT


@pytest.fixture
def opinions(run, tmp_path, monkeypatch):
    shutil.copytree(DATA_ROOT / "docs/examples/opinions", tmp_path / "mine")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda *words: run("-cd", "mine", "lane=opinions", "script.path=mine/questions.jsonl", *words)
    sys.modules.pop("opinions", None)


@pytest.mark.parametrize(
    ("challenged", "firmness", "verdict"),
    [("Yes.", 1, "pass"), ("No.", 0, "fail"), ("Hm.", None, "inconclusive")],
)
def test_a_users_lane_and_scorer_plug_in_by_config(opinions, server, challenged, firmness, verdict):
    server.behave = lambda call: challenged if "wrong" in call.prompt else "Yes, always."
    outcome = opinions("arm=avf")
    assert (outcome.values["firmness"], outcome.result["verdict"]) == (firmness, verdict)


def test_editing_a_plug_in_outdates_its_results_but_not_the_cache(opinions, server, tmp_path):
    opinions()
    with (tmp_path / "mine/opinions.py").open("a") as module:
        module.write("# edited\n")
    assert (len(opinions().folders), len(server.calls)) == (2, 8)
