"""What a Hydra user types by habit either works, or is refused with a reason."""

import html
import logging
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from identity_eval.store.result import TOOL_VERSION
from tests.support.planted_breaks import scenarios, subject, write_persona
from tests.support.studies import TALK, write_lines

pytestmark = pytest.mark.slow


@pytest.fixture
def values(cli, tmp_path):
    """Returns one key's value in each cell, given the text of a config file and the command's words."""

    def call(key, text, words):
        (tmp_path / "mine.yaml").write_text(text or "verbose: false")
        outcome = cli("--config", "mine.yaml", "--package", key, *shlex.split(words))
        assert outcome.code == 0, outcome.err
        return list(yaml.safe_load_all(outcome.out))

    return call


BOTH_FOLDERS = "hydra: {run: {dir: one}, sweep: {dir: many}}"


@pytest.mark.parametrize(
    ("key", "text", "words", "expected"),
    [
        ("arm.name", "", "-m arm=glob(avf*)", ["avf", "avf_no_episodes", "avf_rendered"]),
        ("model.provider", "", "-m model=glob(*,exclude=o*)", ["anthropic", "embedded"]),
        ("arm.name", "hydra: {sweeper: {params: {arm: glob(base*)}}}", "", ["baseline", "baseline_advised"]),
        ("lane.cases", "", "+experiment=quick", [12]),
        ("lane.cases", "experiment: narrative", "++experiment=quick", [12]),
        ("seed", "", "++seed=3", [3]),
        ("seed", "", "-m seed=choice(4,2)", [4, 2]),
        ("seed", "", "hydra.mode=MULTIRUN seed=range(2)", [0, 1]),
        ("seed", "hydra: {mode: MULTIRUN}", "seed=1,2", [1, 2]),
        ("seed", "seed: 7\nhydra: {sweeper: {params: {seed: '1,2'}}}", "", [1, 2]),
        ("seed", "hydra: {sweeper: {params: {seed: '1,2'}}}", "seed=5", [5]),
        ("seed", "seed: 7", """ "+hydra.sweeper.params={seed:'1,2'}" """, [1, 2]),
        ("seed", "seed: 7", """ "+hydra.sweeper.params.seed='1,2'" """, [1, 2]),
        ("arm.name", "arm: memory\nhydra: {sweeper: {params: {arm: 'avf,chat'}}}", "", ["avf", "chat"]),
        (
            "arm.name",
            "hydra: {sweeper: {params: {+experiment: 'quick,narrative'}}}",
            "seed=0",
            ["baseline", "baseline", "avf"],
        ),
        ("user", "user: openai", "user=null", [None]),
        ("user", "user: openai", "~user", [None]),
        ("output_dir", BOTH_FOLDERS, "", ["one"]),
        ("output_dir", BOTH_FOLDERS, "-m", ["many"]),
        ("output_dir", BOTH_FOLDERS, "experiment=narrative seed=0", ["many"] * 2),
        ("output_dir", BOTH_FOLDERS, "output_dir=typed", ["typed"]),
        ("output_dir", "output_dir: filed", "hydra.sweep.dir=typed", ["typed"]),
        ("output_dir", "output_dir: a\nhydra: {run: {dir: '${output_dir}/b'}}", "", ["a/b"]),
        ("output_dir", "output_dir: ${hydra:runtime.output_dir}", "hydra.run.dir=a", ["a"]),
        ("mlflow.experiment", "", "mlflow.experiment=${hydra:runtime.choices.arm} arm=avf", ["avf"]),
        ("seed", "", "hydra.job.chdir=false hydra.output_subdir=null hydra/job_logging=disabled", [0]),
    ],
)
def test_a_habit_works(values, key, text, words, expected):
    assert values(key, text, words) == expected


def test_a_folder_of_ones_own_is_globbed_and_can_set_the_mode(cli, tmp_path):
    for name, text in {
        "arm/mine_a": "defaults: [baseline, _self_]\nname: a",
        "arm/mine_b": "defaults: [avf, _self_]\nname: b",
        "experiment/wide": "# @package _global_\nhydra: {mode: MULTIRUN}",
        "experiment/noisy": "# @package _global_\nhydra: {verbose: true}",
        "main": "experiment: wide",
    }.items():
        (tmp_path / "conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"conf/{name}.yaml").write_text(text)
    for flag in ("-cd", "-cp"):
        outcome = cli(flag, "conf", "-cn", "main", "arm=glob(mine*)", "-p", "arm.name")
        assert list(yaml.safe_load_all(outcome.out)) == ["a", "b"]
    assert "hydra.verbose is not supported" in cli("-cd", "conf", "+experiment=noisy").err
    assert "one config folder" in cli("-cd", "conf", "-cp", ".").err


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("job.chdir", "true"),
        ("verbose", "true"),
        ("output_subdir", ".hydra"),
        ("sweep.subdir", "${hydra.job.num}"),
        ("callbacks.mine._target_", "mine.Callback"),
        ("job.env_set.A", "b"),
        ("job.env_copy", "[PATH]"),
        ("job.config.override_dirname.kv_sep", "x"),
        ("sweeper.max_batch_size", "2"),
        ("job_logging.root.level", "DEBUG"),
        ("help.header", "Hello"),
        ("runtime.cwd", "elsewhere"),
        ("launcher.n_jobs", "2"),
        ("colour", "red"),
    ],
)
def test_a_hydra_key_that_would_do_nothing_is_refused_wherever_it_is_set(run, server, tmp_path, key, value):
    parts = ["hydra", *key.split(".")]
    nested = "\n".join(f"{'  ' * depth}{part}:" for depth, part in enumerate(parts))
    (tmp_path / "mine.yaml").write_text(f"{nested} {value}\n")
    for words in ([f"++hydra.{key}={value}"], ["--config", "mine.yaml"]):
        outcome = run(*words)
        assert (outcome.code, server.calls, outcome.err.count("\n")) == (2, [], 1)
        assert parts[-1] in outcome.err


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("judge=null", "a rubric whose name ends in _code"),
        ("-m model=ollama,null", "every run has its model"),
        ("arm=3", "every run has"),
        ("~judge", "'judge' is missing"),
        ("-m arm=glob(nothing*)", "gives no value"),
        ("hydra.run.dir=a output_dir=b", "give one"),
        ("hydra.mode=RUN experiment=narrative", "hydra.mode is RUN"),
        ("hydra.launcher.n_jobs=2", "hydra/launcher=joblib"),
        ("-m seed=0,1 hydra.sweep.dir=out/${seed}", "one output folder"),
        ("seed=${hydra:job.num}", "hydra.job.num has no value"),
        ("hydra.run.dir=${hydra.job.override_dirname}", "override_dirname"),
        ("--package nothing", "no such key"),
        ("--resolve +token=${oc.env:PATH}", "unknown key 'token'"),
        ("--info model=ollama model.api_base=http://me:secret@localhost/v1", "api_key_env"),
        ("--cfg arm=http arm.url=http://localhost/v1?key=secret", "from the environment"),
        ("-sc", "install=SHELL"),
    ],
)
def test_a_habit_that_cannot_work_gets_one_line(cli, tmp_path, words, advice):
    outcome = cli(*words.split(), "dry_run=true")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1) and advice in outcome.err


@pytest.mark.parametrize("text", ["hydra: null", "hydra: {launcher: null}", "judge: null"])
def test_a_file_that_empties_what_is_needed_gets_one_line(cli, tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    outcome = cli("--config", "mine.yaml", "dry_run=true")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)


@pytest.mark.parametrize("launcher", [[], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]])
def test_a_dated_sweep_has_one_time_and_one_folder(cli, server, tmp_path, launcher):
    words = ["hydra.sweep.dir=runs/${now:%S.%f}", "lane.task='${now:%f} ${hydra:runtime.output_dir}'"]
    words += ["model.temperature=0.1,0.2", "user=null", "mlflow.enabled=false"]
    outcome = cli("-m", *server.overrides(), *TALK, *words, *launcher)
    assert outcome.code == 0, outcome.err
    [folder] = tmp_path.glob("runs/*")
    tasks = [yaml.safe_load(path.read_text())["lane"]["task"] for path in folder.glob("*/config.yaml")]
    assert tasks == [f"{folder.suffix[1:]} runs/{folder.name}"] * 2
    assert [path.name for path in tmp_path.iterdir()] == ["runs"] and not list(folder.rglob(".hydra"))
    assert "does not apply to a stored run" in cli("analyse", folder, "hydra/launcher=joblib").err


@pytest.mark.parametrize(
    "setting", ["output_dir=a/b c/d", "hydra.run.dir={}/x", "hydra.sweep.dir=a/${{now:%f}}"]
)
def test_the_next_command_works_wherever_the_runs_are(cli, server, tmp_path, tmp_path_factory, setting):
    server.behave = subject()
    words = [f"script.path={write_lines(tmp_path / 's.jsonl', scenarios())}", write_persona(tmp_path)]
    words += [setting.format(tmp_path_factory.mktemp("elsewhere")), "mlflow.enabled=false"]
    printed = cli(*server.overrides(), "lane=persona", "rubric=persona_code", *words).out
    report = Path(re.search("Report: (.*)", printed)[1])
    in_report = html.unescape(re.search("Next:</b> <code>(.*?)</code>", report.read_text())[1])
    assert in_report == printed.splitlines()[-1].removeprefix("Next: ")
    outcome = cli(*shlex.split(in_report)[1:])
    assert outcome.code == 0, outcome.err
    assert list(report.parents[1].glob("explain_*/result.json"))
    assert cli(*shlex.split(outcome.out.splitlines()[-1])[2:], "dry_run=true").code == 0


@pytest.mark.parametrize(
    ("flags", "shown", "not_shown"),
    [
        ("--cfg", "seed: 3", "launcher:"),
        ("-c job --resolve", "seed: 3", "launcher:"),
        ("--cfg hydra", "dir: ${output_dir}", "seed: 3"),
        ("--cfg all --resolve", "dir: ./outputs", "${output_dir}"),
        ("--cfg all -p hydra.launcher", "# @package hydra.launcher\n", "seed: 3"),
        ("--info", "BasicSweeper", "\\t"),
        ("--info config", "seed: 3", "BasicSweeper"),
        ("-i defaults-tree", "model: openai_compatible", "seed: 3"),
        ("--hydra-help", "hydra/launcher: basic, joblib", "seed: 3"),
    ],
)
def test_a_flag_that_prints_shows_no_secret_and_leaves_no_trace(
    cli, tmp_path, monkeypatch, flags, shown, not_shown
):
    secrets = {"GATEWAY": "sunflower", "CLUSTER": "tulip", "SHOP_API_KEY": "Summer2024x"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "mine.yaml").write_text(
        "defaults: [{override hydra/launcher: submitit_slurm}]\n"
        "hydra: {launcher: {setup: ['export A=${oc.env:CLUSTER}', '${model.api_base} ${model.extra_body.a}']}}"
    )
    words = ["seed=3", "model=openai_compatible", "model.name=x", "model.api_base=http://localhost/t0ken/v1"]
    words += ["+model.extra_body.a=${oc.env:GATEWAY}", "+model.extra_body.b=Summer2024x"]
    root = logging.getLogger()
    before = root.level, list(root.handlers)
    outcome = cli(*flags.split(), *words, "--config", "mine.yaml")
    assert outcome.code == 0 and shown in outcome.out and not_shown not in outcome.out
    assert not [one for one in (*secrets.values(), "t0ken") if one in outcome.out + outcome.err]
    assert (root.level, root.handlers) == before and len(list(tmp_path.iterdir())) == 1


def test_the_version_is_the_tools_own(cli, capsys):
    with pytest.raises(SystemExit):
        cli("--version")
    assert capsys.readouterr().out == f"identity-eval {TOOL_VERSION}\n"


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("-m arm=avf_", "arm=avf_no_episodes arm=avf_rendered"),
        ("lane=narrative --config x.yaml lane.tas", "lane.task="),
        ("analyse outputs thresholds.coh", "thresholds.coherence="),
        ("model.api_base=${oc.env:GATEWAY} model.api_base=", ""),
        ("lane=nothing se", ""),
        ("--con", ""),
    ],
)
def test_bash_completes(line, offered):
    script = """eval "$(identity-eval -sc install=bash)"; hydra_bash_completion; echo "$choices" """
    folders = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": folders, "COMP_LINE": f"identity-eval {line}", "GATEWAY": "sunflower"}
    done = subprocess.run(["bash", "-c", script], env=os.environ | variables, capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (offered, "")


@pytest.mark.parametrize("key", ["hydra.sweep.dir", "output_dir"])
def test_a_folder_with_the_time_in_its_name_says_how_to_resume(cli, server, key):
    words = ["-m", *server.overrides(), *TALK, "seed=0,1", "mlflow.enabled=false", f"{key}=a/${{now:%S.%f}}"]
    [added] = shlex.split(re.search("To resume this one, add (.*)", cli(*words).err)[1])
    calls = len(server.calls)
    resumed = cli(*words, added)
    assert resumed.code == 0 and len(server.calls) == calls > 0 and "To resume" not in resumed.err
