"""`explain` and `repair` on the runs that release 0.3.0 stored."""

import json
from pathlib import Path

import pytest

from identity_eval.store.folder import find_runs
from tests.release import subjects
from tests.release.stored import unpack
from tests.support.judges import knowing, plant
from tests.support.personas import sound, writing, writing_scenarios

pytestmark = pytest.mark.slow


@pytest.fixture
def written(server, tmp_path):
    # Today's judge and writer are asked in other words than those that the recorded models know.
    server.behave = writing_scenarios(writing(subjects.behave))
    plant(server, knowing(sound), logprobs=True)
    return unpack("0.3.0", "written", tmp_path)


def test_a_stored_run_is_explained_and_repaired(written, run_in):
    (folder,) = find_runs(written)
    (found,) = json.loads(run_in(written, "explain", folder.path, "--json").out)["breaks"]
    (cause,) = found["causes"]
    assert "mood" in cause["text"]
    outcome = run_in(written, "repair", folder.path, "--json", "--out", "new.md")
    assert json.loads(outcome.out)["repaired"], outcome.err
    assert (
        Path("new.md").read_text().split() == folder.inputs().axis.prompt.replace(cause["text"], "").split()
    )


def test_a_run_that_stored_only_the_filled_prompt_gets_its_placeholders_from_the_file(written, run_in):
    (folder,) = find_runs(written)
    template = folder.inputs().axis.prompt.replace("Marlo", "{name}")
    Path("p.yaml").write_text(json.dumps({"prompt": template, "variables": {"name": "Marlo"}}))
    config = folder.path / "config.yaml"
    config.write_text(config.read_text().replace(folder.config()["axis"]["path"], "p.yaml"))
    run_in(written, "repair", folder.path, "--out", "new.md")
    assert "{name}" in Path("new.md").read_text() and "Marlo" not in Path("new.md").read_text()
