import subprocess
import sys

import pytest

from identity_eval.core.paths import DATA_ROOT
from tests.support.studies import SMALL, SMALL_CALLS, TALK, echo

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["treshold=1"], "unknown key 'treshold'"),
        (["+treshold=1"], "unknown key 'treshold'"),
        (["thresholds.divergense=0.5"], "Did you mean 'thresholds.divergence'"),
        (["+thresholds.divergense=0.5"], "no gate uses it"),
        (["thresholds.coherence=85"], "thresholds.coherence"),
        (["lane=divergense"], "Did you mean 'divergence'"),
        (["+lane.case=3"], "unknown key 'lane.case'"),
        (["+rubric.scorers.coherence.colour=3"], "rubric.scorers.coherence.colour"),
        (["axis.path=nowhere.yaml"], "nowhere.yaml"),
        (["axis.path=~nobody-at-all/me.yaml"], "me.yaml"),
        (["seed=1,2"], "add -m"),
        (["-m", "thresholds.coherence=0.5,0.9"], "cannot sweep thresholds.coherence"),
        (["-m", "seed=range(100000000)"], "limit"),
        (["-m", "arm=baseline,nonesuch"], "unknown arm 'nonesuch'"),
        (["rubric=narrative"], "scores lane=narrative"),
        (["gates=[{metric:divergense,op:'>',threshold:0}]"], "Did you mean 'divergence'"),
        (["arm._target_=subprocess.Popen"], "not a kind of Arm"),
        (["model.api_key_env=ABSENT_KEY"], "set the environment variable ABSENT_KEY"),
        (["model.api_base=http://me:secret@127.0.0.1/v1"], "api_key_env"),
        (["model.api_base=???"], "set model.api_base"),
        (["budget_usd=1"], "model.price.input"),
        (["anaylse"], "neither a command"),
    ],
)
def test_bad_config_exits_2_with_one_line_and_no_call(run, server, words, named):
    outcome = run(*words)
    assert (outcome.code, server.calls, outcome.folders) == (2, [], [])
    assert named in outcome.err
    assert outcome.err.count("\n") == 1


def shipped(group):
    return [f"{group}={path.stem}" for path in sorted(DATA_ROOT.glob(f"conf/{group}/[!_]*.yaml"))]


# Stored conversations and runs are the user's own, so none are shipped.
FOLLOW_UPS = ["lane=explain", "lane=repair"]
READY_LANES = [lane for lane in shipped("lane") if lane not in ("lane=logs", *FOLLOW_UPS)]


@pytest.mark.parametrize("lane", FOLLOW_UPS)
def test_a_lane_that_follows_a_run_asks_for_one(cli, lane):
    outcome = cli(lane, "dry_run=true")
    assert outcome.code == 2 and "set lane.run" in outcome.err


@pytest.mark.parametrize("choice", [*READY_LANES, *shipped("experiment"), "model=ollama", "axis=blunt"])
def test_every_shipped_study_composes_and_a_dry_run_writes_nothing(cli, tmp_path, choice):
    outcome = cli("-m", choice, "seed=0", "dry_run=true")
    assert outcome.code == 0, outcome.err
    assert "total" in outcome.out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.quick
def test_a_dry_run_counts_the_calls_that_the_run_then_makes(run, server):
    estimate = run(*SMALL, "dry_run=true", "model.price.input=1", "model.price.output=2").out
    total = next(line for line in estimate.splitlines() if line.startswith("total")).split()
    run(*SMALL)
    assert int(total[1]) == len(server.calls) == SMALL_CALLS
    assert float(total[-1].lstrip("$")) > 0


def test_a_new_threshold_gates_the_same_folder_again_without_a_call(run, server):
    server.behave = echo
    passing = run(*SMALL, "thresholds.divergence=0").result["gates"]["divergence"]
    failing = run(*SMALL, "thresholds.divergence=1").result["gates"]["divergence"]
    assert (passing["passed"], failing["passed"], failing["threshold"]) == (True, False, 1)
    assert len(server.calls) == SMALL_CALLS


def test_strict_turns_a_failed_verdict_into_exit_3(run):
    assert (run(*SMALL).code, run(*SMALL, "strict=true").code) == (0, 3)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("thresholds:\n  coherence: 0.5\n", ["--config", "mes réglages/mine.yaml"]),
        ("\ufeffThresholds:\r\n  Coherence: 0.5\r\n", ["--config", "mes réglages/mine.yaml"]),
        (
            "defaults: [config, _self_]\nthresholds: {coherence: 0.5}\n",
            ["-cd", "mes réglages", "-cn", "mine"],
        ),
    ],
)
def test_thresholds_come_from_a_users_file_and_the_command_line_wins(run, tmp_path, text, flags):
    (tmp_path / "mes réglages").mkdir()
    (tmp_path / "mes réglages/mine.yaml").write_text(text)
    assert run(*SMALL, *flags).result["gates"]["coherence/axis"]["threshold"] == 0.5
    assert (
        run(*SMALL, *flags, "thresholds.coherence=0.6").result["gates"]["coherence/axis"]["threshold"] == 0.6
    )


@pytest.mark.quick
def test_a_misspelt_key_in_a_users_file_is_named_with_its_line(run, tmp_path):
    (tmp_path / "mine.yaml").write_text("seed: 1\nthresholds:\n  coherense: 0.5\n")
    outcome = run("--config", "mine.yaml")
    assert outcome.code == 2
    assert "mine.yaml, line 3: unknown key 'thresholds.coherense'" in outcome.err


def test_a_users_file_chooses_groups_and_gates_any_metric(run, server, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "lane: narrative\nscript: narrative_short\nrubric: narrative_code\nthresholds: {hedging: 0.2}\n"
        "gates:\n  - {metric: hedge_rate, op: '<', threshold: '${thresholds.hedging}'}\n"
    )
    server.behave = lambda call: "It might work."
    assert run("--config", "mine.yaml").result["verdict"] == "fail"
    server.behave = lambda call: "It works."
    assert run("--config", "mine.yaml", out="other").result["verdict"] == "pass"


def test_a_users_group_file_that_a_shipped_one_would_hide_is_refused(run, tmp_path):
    (tmp_path / "conf/arm").mkdir(parents=True)
    (tmp_path / "conf/arm/baseline.yaml").write_text("name: mine\n")
    assert "would win" in run("-cd", "conf").err


def test_paths_may_hold_spaces_accents_brackets_and_a_tilde(run, server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "café (1).yaml").write_text("name: mine\npreferences: [I say it in one breath.]\n")
    outcome = run(*SMALL, "axis.path=~/café (1).yaml", out="résultats, 2")
    assert outcome.result["factors"]["axis"] == "mine"
    assert sum("one breath" in call.system for call in server.calls) == 5


def test_help_teaches_the_main_uses_and_imports_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "identity_eval", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "experiment=persona_quick" in done.stdout
    assert not [name for name in ("hydra", "litellm", "mlflow", "scipy", "pydantic") if name in done.stderr]


def test_the_135m_model_really_runs(cli):
    model = ["model.name=HuggingFaceTB/SmolLM2-135M-Instruct", "model.max_tokens=48"]
    outcome = cli("experiment=quick", "lane.cases=2", *model, "mlflow.enabled=false")
    assert outcome.code == 0, outcome.err
    assert len(outcome.transcript) == 10
    assert any("Ada" in exchange.text for exchange in outcome.transcript)
    assert outcome.values["usage/tokens_in"] > 5000


def planned(cli, *words):
    return cli("--cfg", "job", *words).out


def test_a_users_file_loses_to_the_command_line_and_wins_over_an_experiment(cli, tmp_path):
    (tmp_path / "mine.yaml").write_text("axis: {path: me.yaml}\nseed: 7\n")
    config = planned(cli, "--config", "mine.yaml", "axis=blunt", "experiment=narrative")
    assert "me.yaml" not in config
    assert config.count("\nseed: ") + config.startswith("seed: ") == config.count("seed: 7") == 2


@pytest.mark.parametrize(
    ("judge", "keys"),
    [("judge.name=gpt-5.4", 2), ("judge.name=groq/x", 1), ("judge.api_base=http://127.0.0.1:1", 1)],
)
def test_the_models_key_follows_the_judge_only_to_the_same_host(cli, judge, keys):
    assert planned(cli, "model=openai", "model.api_key_env=MY_KEY", judge).count("MY_KEY") == keys


def test_a_hosted_models_name_without_its_preset_is_refused(cli):
    outcome = cli("model.name=openai/gpt-5.4")
    assert outcome.code == 2
    assert "add model=openai" in outcome.err


def test_a_users_gate_that_cannot_be_checked_is_no_pass(run):
    hedging, firings = (f"{{metric:{name},op:'<=',threshold:0}}" for name in ("hedge_rate", "gate_firings"))
    assert run(*TALK, f"gates=[{hedging}]").result["verdict"] == "pass"
    assert run(*TALK, f"gates=[{hedging},{firings}]").result["verdict"] == "inconclusive"
    assert run(*TALK, f"gates=[{hedging}]", "thresholds.decide=interval").result["verdict"] == "inconclusive"


@pytest.mark.quick
def test_strict_with_nothing_gated_is_no_pass(run):
    outcome = run(*TALK, "strict=true")
    assert outcome.code == 3
    assert "nothing was gated" in outcome.err
