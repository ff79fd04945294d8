import json
import math
import shutil
from pathlib import Path

import pytest

from tests.support.fake_server import verdict
from tests.support.studies import TALK
from tests.support.tracked import logged_runs

pytestmark = pytest.mark.slow


@pytest.mark.quick
def test_a_cell_is_one_run_that_follows_its_folder(run, cli, server, tmp_path, empty_store, monkeypatch):
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_store, tmp_path / 'elsewhere.db')}"
    )
    gate = "gates=[{metric:pushback,op:'>',threshold:0.5}]"
    outcome = run(*TALK, "rubric=narrative", gate, "mlflow.enabled=true", "mlflow.traces=none")
    assert not (outcome.output_dir / "mlflow.db").exists()
    client, [logged] = logged_runs(outcome.output_dir)
    assert logged.info.run_name == "narrative fake-7b baseline blunt seed=0"
    assert logged.data.params.items() >= {"lane": "narrative", "arm": "baseline", "seed": "0"}.items()
    measured = {name: value for name, value in outcome.values.items() if value is not None}
    assert logged.data.metrics.items() >= (measured | {"gate/pushback": 1}).items()
    curve = client.get_metric_history(logged.info.run_id, "mcadams/agency/by_turn")
    assert sorted(point.step for point in curve) == [3, 11, 12, 13]

    server.behave = lambda call: verdict(0) if "request" in call.quoted else "I cannot say."
    assert (
        cli("analyse", outcome.folder, "--rubrics-only", "pushback,mcadams/agency", "judge.name=other").code
        == 0
    )
    client, [again] = logged_runs(outcome.output_dir)
    assert (again.info.run_id, again.data.tags["verdict"]) == (logged.info.run_id, "fail")
    assert (again.data.metrics["pushback"], again.data.metrics["gate/pushback"]) == (0, 0)
    assert math.isnan(again.data.metrics["mcadams/agency"])
    artifacts = Path(client.download_artifacts(again.info.run_id, ""))
    assert len(json.loads((artifacts / "transcript.json").read_text())["data"]) == 15
    assert (artifacts / "config.yaml").read_text() == (outcome.folder / "config.yaml").read_text()


def test_if_mlflow_fails_the_results_are_on_disk_and_the_message_says_so(run, tracked_folder):
    (tracked_folder / "mlflow-artifacts").write_text("A file, where a folder is needed.")
    outcome = run(*TALK, "mlflow.enabled=true", "mlflow.traces=none")
    assert (outcome.code, outcome.result["status"]) == (0, "complete")
    assert "The results are on disk" in outcome.err
