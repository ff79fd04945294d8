import pytest

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.findings import Rules
from identity_eval.compare.runs import StoredRun
from identity_eval.store.folder import RunFolder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "outputs"


@pytest.fixture
def compare():
    """Returns the content of comparison.json for run folders, without the cost of a whole command."""

    def call(*folders):
        runs = [StoredRun.load(RunFolder(folder)) for folder in folders]
        rules = Rules({"narrative": {"score": "lower"}}, alpha=0.05, max_unscored=0.1)
        return Sweep(runs, rules).comparison.model_dump(mode="json")

    return call
