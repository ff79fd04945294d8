import shutil

import pytest

from identity_eval.report.mlflow.tracking import tracker


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Made once, since that takes seconds."""
    folder = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        with tracker(folder, "identity-eval"):
            return folder / "mlflow.db"


@pytest.fixture
def tracked_folder(empty_store, tmp_path):
    """The usual output folder, with a store that holds no run."""
    (tmp_path / "outputs").mkdir()
    shutil.copy(empty_store, tmp_path / "outputs")
    return tmp_path / "outputs"
