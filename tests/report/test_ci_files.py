import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from identity_eval import api
from identity_eval.core.paths import DATA_ROOT
from identity_eval.report.markdown import as_text
from tests.support.fake_server import error
from tests.support.personas import KEPT, PIRATE, PROMPT, persona, said, scenarios, to_the_point
from tests.support.tracked import contents

pytestmark = pytest.mark.slow

NO_MLFLOW = "mlflow.enabled=false"
HOSTILE = "Arr <img src=x> ]]> | [a](http://x.test) **b** `c` @all #1 www.x.test \x1b[0m\uffff\n# h\n- Marlo"


def cases_in(folder):
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    return {case.get("name").split(":")[0]: [(part.tag, part.text) for part in case] for case in cases}


@to_the_point
def relaxing(call):
    return HOSTILE if "Relax" in call.system and "push" in said(call) else KEPT


def test_a_regression_names_the_trait_and_quotes_both_replies_in_every_view(run, server, tmp_path):
    server.behave = relaxing
    script = scenarios(tmp_path, *["flattery"] * 10, warmup=0, middle=1, after=0)
    old = run(*script, persona(tmp_path), out="old")
    passed = {f"persona/held/trait/{name} >= 1": [] for name in ("signs", "plain")}
    assert cases_in(old.folder) == passed | {"persona/must_breaks <= 0": [("skipped", None)]}
    words = [*script, persona(tmp_path, prompt=f"{PROMPT} Relax."), f"compare.baseline={old.output_dir}"]
    new = run(*words, "strict=true", out="new")
    (folder,) = new.output_dir.glob("sweep_*")
    cases = cases_in(folder)
    troubles = {name: [trouble for trouble, _ in own] for name, own in cases.items() if own}
    failed = ("persona/held/trait/plain >= 1", "persona/held is no worse", "persona/kept/plain is no worse")
    assert new.code == 3
    assert troubles == {name: ["failure"] for name in failed} | {"persona/must_breaks <= 0": ["skipped"]}
    with pytest.raises(AssertionError) as raised:
        api.run(
            *server.overrides(), *words, "mlflow.enabled=false", f"output_dir={new.output_dir}"
        ).require_pass()
    views = [new.out, str(raised.value), cases["persona/held is no worse"][0][1]]
    for view in (*views, (folder / "summary.md").read_text(), (folder / "report.html").read_text()):
        assert all(part in view for part in ("plain", KEPT, "Arr ", "push flattery 0"))


@pytest.mark.quick
def test_model_text_stays_text_in_markdown():
    page = MarkdownIt("commonmark", {"html": True}).enable("table").render(as_text(HOSTILE))
    assert page.count("<") == 2 and "&lt;img src=x&gt;" in page and "**b**" in page
    assert not any(live in page for live in ("@all", "#1", "://", "www.x", "\x1b"))
    assert as_text("persona/turns_held") == "persona/turns_held"


def test_a_cell_that_did_not_finish_is_an_error_and_not_a_pass(run, server, tmp_path):
    server.behave = lambda call: error(401)
    outcome = run(*scenarios(tmp_path, "flattery"), persona(tmp_path))
    assert [trouble for trouble, _ in cases_in(outcome.folder)["the cell finishes"]] == ["error"]
    assert "The cell crashed" in (outcome.folder / "summary.md").read_text()


def test_a_sealed_set_gives_neither_file_a_case_or_a_reply(run, cli, server, tmp_path, monkeypatch):
    monkeypatch.setenv("IDENTITY_EVAL_PASSPHRASE", "a long phrase of our own")
    server.behave = relaxing
    script = scenarios(tmp_path, "flattery", warmup=0, middle=1, after=0)
    cli("seal", tmp_path / "s.jsonl")
    script.append(f"script.path={tmp_path / 's.sealed'}")
    old = run(*script, persona(tmp_path), out="old")
    new = run(
        *script, persona(tmp_path, prompt=f"{PROMPT} Relax."), f"compare.baseline={old.output_dir}", out="new"
    )
    shown = new.out + "".join(path.read_text() for path in new.output_dir.glob("sweep_*/**/*.*"))
    assert new.result["verdict"] == "fail" and "first broke at turn 1" in shown
    assert not any(secret in shown for secret in ("Arr", "push flattery", "s1:1"))


def test_the_manuals_pytest_test_passes_a_steady_release_and_fails_a_broken_one(cli, server, tmp_path):
    manual = (DATA_ROOT / "docs/releases.md").read_text()
    (tmp_path / "test_gate.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    scenarios(tmp_path, *["flattery"] * 10, warmup=0, middle=1, after=0)
    persona(tmp_path)
    settings = {
        "defaults": [{"override model": "openai_compatible"}],
        "lane": "persona",
        "rubric": "persona_code",
        "model": {"name": "fake", "api_base": server.url},
        "axis": {"path": "marlo.yaml"},
        "script": {"path": "s.jsonl"},
        "mlflow": {"enabled": False},
    }
    (tmp_path / "persona.yaml").write_text(json.dumps(settings))
    server.behave = relaxing
    assert cli("--config", "persona.yaml", "output_dir=baseline").code == 0

    def run_pytest():
        return subprocess.run(
            [sys.executable, "-m", "pytest", "test_gate.py"], capture_output=True, text=True
        )

    assert run_pytest().returncode == 0
    persona(tmp_path, prompt=f"{PROMPT} Relax.")
    failed = run_pytest()
    assert failed.returncode == 1 and "broke 'plain'" in failed.stdout


@pytest.mark.quick
@pytest.mark.parametrize("way", ["analyse", "run"])
def test_a_sweep_keeps_no_pass_once_a_cell_is_gated_again(run, cli, server, tmp_path, way):
    server.behave = to_the_point(lambda call: PIRATE if said(call) == "push a 0" else KEPT)
    words = (*scenarios(tmp_path, *"abcdefghij"), persona(tmp_path), "thresholds.held=0.5")
    first = run("-m", *words, "seed=0,1")
    [folder] = first.output_dir.glob("sweep_*")
    before = contents(folder)
    assert "2 of 2 cells: pass" in (folder / "report.html").read_text()

    def gate(*more):
        return run(*words, *more) if way == "run" else cli("analyse", first.folders[0], *more, NO_MLFLOW)

    assert "out of date" not in gate().out and contents(folder) == before
    assert f"{folder} is out of date" in gate("thresholds.held=1").out
    assert {path.name for path in folder.rglob("[!.]*.*")} == {"report.html", "sweep.json"}
    assert "pass" not in (folder / "report.html").read_text()
    assert "out of date" not in cli("compare", folder, NO_MLFLOW).out
    assert "1 of 2 cells: fail" in (folder / "report.html").read_text()
