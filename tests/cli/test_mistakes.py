"""What a newcomer mistypes is answered with what to type instead."""

import os
import subprocess
import sys

import pytest

from identity_eval.config.compose import Composed, Sources, composing
from identity_eval.core.errors import InputError
from identity_eval.store.folder import RunFolder
from tests.support.stored_runs import store

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["axis=me.yaml"], "axis.path=me.yaml"),
        (["axis=personas/me.md"], "axis.path=personas/me.md"),
        (["contrast=/home/me/you.yaml"], "contrast.path=/home/me/you.yaml"),
        (["script=./my cases.jsonl"], "script.path=./my cases.jsonl"),
        (["rubric=mine.yaml"], "--config-dir"),
        (["model=gpt-4o"], "model.name=gpt-4o"),
        (["judge=meta/llama-3"], "judge.name=meta/llama-3"),
        (["--dry-run"], "dry_run=true"),
        (["--no-mlflow"], "mlflow.enabled=false"),
        (["--output-dir", "here"], "output_dir=here"),
        (["--seed=3"], "write seed=3"),
        (["--colour"], "unrecognized arguments: --colour"),
        (["lane=narrative", "lane.task=Sell it for ${price}"], "lane.task: ${...}"),
        (["lane=narrative", "lane.task=Sell it for ${price:2}"], "a backslash"),
        (["lane=narrative", "lane.task=Sell it for ${ a lot"], "a backslash"),
        (["gates=" + "[" * 3000 + "]" * 3000], "limit of 32 levels"),
        (["+a=" + "{a:" * 3000 + "1" + "}" * 3000], "limit of 32 levels"),
        (["+" + "a." * 3000 + "a=1"], "limit of 32 levels"),
        (["output_dir='" + "${" * 3000 + "a" + "}" * 3000 + "'"], "limit of 32 levels"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_answered_with_the_right_words(cli, words, advice):
    outcome = cli(*words, "--cfg")
    assert outcome.code == 2 and advice in outcome.err and len(outcome.err) < 400


def test_an_escaped_reference_stays_text(cli):
    assert (
        "task: Sell it for ${price}\n"
        in cli("lane=narrative", r"lane.task=Sell it for \${price}", "--cfg").out
    )


def test_a_huge_config_file_is_refused_before_hydra_sees_it(cli, tmp_path):
    (tmp_path / "big.yaml").write_text("".join(f"key{number}: 1\n" for number in range(150_000)))
    assert "limit of 10,000 values" in cli("--config", "big.yaml").err


@pytest.mark.parametrize("flag", ["--cfg", "--help"])
def test_a_reader_that_leaves_early_is_no_error(flag):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "identity_eval", flag], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_config_that_was_cut_short_is_named(cli, tmp_path):
    with composing(Sources()) as composer:
        config = composer.cells()[0].values
    store(tmp_path, {"score": 0.5})
    [path] = tmp_path.glob("*/config.yaml")
    folder = RunFolder(path.parent)
    folder.write_inputs(config | {"seed": 1}, folder.inputs())
    whole = path.read_text()
    for length in range(0, whole.index("\nlane:") + 8, 211):
        path.write_text(whole[:length])
        with pytest.raises(InputError, match=r"config\.yaml.*run its command again"):
            folder.config()
    outcome = cli("analyse", folder.path)
    assert outcome.code == 2 and "config.yaml" in outcome.err
    folder.write_inputs(config, folder.inputs())
    assert folder.config() == config


def test_a_read_only_folder_says_how_it_can_be_used(cli, tmp_path, monkeypatch):
    kept = tmp_path / "kept"
    store(kept, {"score": 0.5}, arm="baseline")
    store(kept, {"score": 0.7}, arm="avf")
    before = sorted(kept.rglob("*"))
    # Permissions do not bind root.
    monkeypatch.setattr(os, "access", lambda path, _: not str(path).startswith(str(kept)))
    assert "Add output_dir=DIR" in cli("compare", kept).err
    assert "give it a copy" in cli("analyse", kept).err
    assert cli("compare", kept, "output_dir=elsewhere").code == 0
    assert list(tmp_path.glob("elsewhere/sweep_*/report.html")) and sorted(kept.rglob("*")) == before


@pytest.mark.parametrize(
    "words",
    [
        ("arm=baseline,avf", "lane=narrative", "seed=0,1", "lane.task='Seed ${seed}'"),
        ("model=openai", "model.name=a,b", "model.temperature=0.5,null"),
        ("+lane.extra=1,2", "seed=0,1", "concurrency=${seed}"),
        ("experiment=narrative", "seed=0,1"),
    ],
)
def test_cells_that_share_a_config_are_what_each_would_be_alone(words):
    with composing(Sources(words, multirun=True)) as composer:
        cells = composer.cells()
        alone = [Composed.of(composer.load(cell.overrides), cell.overrides, cell.swept) for cell in cells]
    assert len(cells) >= 4 and cells == alone
