import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pytest

from identity_eval.core.errors import CellError, InputError
from identity_eval.models.embedded import convert, weights
from identity_eval.models.embedded.weights import is_embedded_name, prepare, weights_identity

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IDENTITY_EVAL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def downloads(cache, monkeypatch):
    """A slow stand-in for the hub and the converter. Lists the files asked for."""
    asked = []

    def download(repository, filename, local_dir):
        asked.append((repository, filename))
        time.sleep(0.02)
        path = Path(local_dir, filename)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"GGUF whole")
        return str(path)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(convert, "convert", lambda folder, to, _: shutil.copy(folder / "config.json", to))
    return asked


def test_only_smollm_and_gguf_names_are_embedded():
    assert all(map(is_embedded_name, [SMALL, "~/a b.gguf", "owner/repo/x.GGUF"]))
    assert not any(map(is_embedded_name, ["openai/gpt-4o", "HuggingFaceTB/SmolLM2-135M", f"openai/{SMALL}"]))


def test_preparation_happens_once_and_leaves_only_the_model(downloads, cache):
    identity = weights_identity(SMALL)
    path = prepare(SMALL)
    downloads.clear()
    assert prepare(SMALL) == path
    assert downloads == []
    assert weights_identity(SMALL) == identity
    assert [file for file in cache.rglob("*") if file.suffix != ".lock"] == [path]


def test_the_size_of_the_default_judge_is_said_before_it_is_downloaded(cache, monkeypatch, capsys):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(CellError):
        prepare("HuggingFaceTB/SmolLM3-3B")
    assert "downloads 6.2 GB" in capsys.readouterr().err


def test_a_new_recipe_is_a_new_model(downloads, monkeypatch):
    identity, path = weights_identity(SMALL), prepare(SMALL)
    monkeypatch.setattr(weights, "RECIPE", "another")
    assert weights_identity(SMALL) != identity
    assert prepare(SMALL) != path


def test_an_interrupted_conversion_is_never_taken_for_the_model(downloads, monkeypatch):
    def interrupted(folder, target, family):
        target.write_bytes(b"GGUF ha")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(convert, "convert", interrupted)
        prepare(SMALL)
    assert prepare(SMALL).read_bytes() == b"GGUF whole"


def test_simultaneous_preparations_download_once(downloads):
    with ThreadPoolExecutor(3) as pool:
        (path,) = set(pool.map(prepare, [SMALL] * 3))
    assert path.read_bytes() == b"GGUF whole"
    assert len(downloads) == len(set(downloads))


def test_a_hub_file_is_downloaded_as_it_is(downloads):
    assert prepare("owner/repo/q4/x.gguf").read_bytes() == b"GGUF whole"
    assert downloads == [("owner/repo", "q4/x.gguf")]


def test_a_failed_download_is_said_plainly(cache, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(CellError, match=r"Cannot download .*no route"):
        prepare(SMALL)


def test_a_replaced_file_has_a_new_identity(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.gguf").write_bytes(b"GGUF one")
    identity = weights_identity("~/mine.gguf")
    assert weights_identity(str(tmp_path / "mine.gguf")) == identity
    (tmp_path / "new").write_bytes(b"GGUF two")
    (tmp_path / "new").replace(tmp_path / "mine.gguf")
    assert weights_identity("~/mine.gguf") != identity


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone.gguf", "No such file"), ("models/small/gone.gguf", "No such file"), ("page.gguf", "not in GGUF")],
)
def test_a_bad_local_file_is_refused_by_name(name, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models/small").mkdir(parents=True)
    Path("page.gguf").write_text("<html>")
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        weights_identity(name)
