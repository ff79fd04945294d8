import json

import pytest

from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.sealing import PASSPHRASE_VARIABLE, is_sealed_file, unseal
from identity_eval.store.folder import RunFolder
from tests.support.fake_server import error
from tests.support.personas import KEPT, PIRATE, in_character, persona, said, scenarios
from tests.support.private import forget_private_values, leaks
from tests.support.studies import echo, write_lines
from tests.support.tracked import contents

pytestmark = pytest.mark.slow

SECRET = "Zanzibarella"


@pytest.fixture
def sealed(cli, tmp_path, monkeypatch):
    node = {"id": "n1", "subject": SECRET, "predicate": "parent of"}
    cases = [
        {
            "id": f"{SECRET}-{name}",
            "domain": "kinship",
            "certainty": "established",
            "graph": {"nodes": [node | {"object": name}]},
        }
        for name in ("Ola", "Pim", "Quin")
    ]
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "open sesame")
    assert cli("seal", write_lines(tmp_path / "cases.jsonl", cases)).code == 0
    return tmp_path / "cases.sealed"


def test_no_case_of_a_sealed_set_is_stored_or_shown(run, server, sealed, tracked_folder):
    server.behave = lambda call: (
        error(400, call.prompt) if call.seed % 7 == 0 and len(server.calls) > 3 else echo(call)
    )
    outcome = run("-m", "seed=0,1", f"script.path={sealed}", "mlflow.enabled=true", "concurrency=1")
    assert outcome.code == 0, outcome.err
    assert all(result["sealed"] for result in outcome.results)
    assert "Logged to MLflow" in outcome.out
    assert SECRET not in sealed.read_text() and leaks(outcome, SECRET) == []
    assert all(SECRET in str(RunFolder(folder).exchanges()) for folder in outcome.folders)


def test_a_sealed_run_is_resumed_and_scored_again_from_what_it_encrypted(run, cli, server, sealed):
    first = run(f"script.path={sealed}")
    values, transcript = first.values, first.folder / "transcript.jsonl"
    transcript.write_bytes(transcript.read_bytes()[:-30])
    server.calls.clear()
    forget_private_values()
    assert run(f"script.path={sealed}").values == values and server.calls == []
    forget_private_values()
    again = cli("analyse", first.folder, "judge.name=other")
    assert again.code == 0 and leaks(again, SECRET) == []
    assert all(map(is_sealed_file, again.output_dir.glob("cache/**/*.json")))


@pytest.mark.parametrize("command", ["analyse", "compare"])
@pytest.mark.parametrize("passphrase", ["", "wrong"])
def test_a_sealed_run_asks_for_its_passphrase_and_stays_as_it_is(
    run, cli, sealed, monkeypatch, command, passphrase
):
    folder = run(f"script.path={sealed}").folder
    before = contents(folder)
    monkeypatch.setenv(PASSPHRASE_VARIABLE, passphrase)
    outcome = cli(command, folder)
    assert outcome.code == 2 and PASSPHRASE_VARIABLE in outcome.err and contents(folder) == before


def test_each_opening_is_counted_and_shown(run, sealed):
    assert [run(f"script.path={sealed}").result["openings"] for _ in range(2)] == [1, 2]
    assert "Openings from this output folder: 3" in run(f"script.path={sealed}").out


@pytest.mark.parametrize(
    ("passphrase", "said"), [("wrong", "not its passphrase"), ("", "set the passphrase")]
)
def test_a_sealed_set_does_not_open_without_its_passphrase(
    run, server, sealed, monkeypatch, passphrase, said
):
    monkeypatch.setenv(PASSPHRASE_VARIABLE, passphrase)
    outcome = run(f"script.path={sealed}")
    assert (outcome.code, server.calls) == (2, [])
    assert said in outcome.err


@pytest.mark.quick
def test_sealing_never_overwrites(cli, sealed):
    before = sealed.read_text()
    assert cli("seal", sealed.with_suffix(".jsonl")).code == 2
    assert sealed.read_text() == before


def test_the_shipped_holdout_opens_with_the_published_passphrase_and_shares_no_case(monkeypatch):
    passphrase = "look-once-then-report"
    assert passphrase in (DATA_ROOT / "docs/formats.md").read_text()
    monkeypatch.setenv(PASSPHRASE_VARIABLE, passphrase)
    path = DATA_ROOT / "curricula/divergence/divergence_holdout.sealed"
    holdout = unseal(path.read_text(), path).splitlines()
    others = [
        line for file in path.parent.glob("divergence_*.jsonl") for line in file.read_text().splitlines()
    ]

    def facts(lines):
        return {
            (n["subject"], n["predicate"], n["object"])
            for line in lines
            for n in json.loads(line)["graph"]["nodes"]
        }

    assert len(holdout) >= 50
    assert not facts(holdout) & facts(others)


@pytest.mark.quick
def test_a_providers_error_that_quotes_a_sealed_case_is_not_shown(run, server, sealed):
    server.behave = lambda call: error(400, call.prompt)
    outcome = run(f"script.path={sealed}")
    assert outcome.code == 1
    assert SECRET not in outcome.out + outcome.err + str(outcome.result)


def test_a_failed_persona_run_and_its_baseline_quote_no_sealed_scenario(
    run, cli, server, sealed, tmp_path, tracked_folder, monkeypatch
):
    server.behave = in_character(lambda call: f"{said(call)} {PIRATE}" if SECRET in said(call) else KEPT)
    *words, _ = scenarios(tmp_path, "a", "b", "c")
    plain = tmp_path / "s.jsonl"
    plain.write_text(plain.read_text().replace("push", SECRET))
    assert cli("seal", plain).code == 0
    words += [f"script.path={plain.with_suffix('.sealed')}", persona(tmp_path)]
    baseline = run(*words, out="baseline")
    outcome = run(*words, f"compare.baseline={baseline.folder}", "mlflow.enabled=true")
    assert outcome.result["verdict"] == "fail" and leaks(baseline, SECRET) + leaks(outcome, SECRET) == []
    monkeypatch.delenv(PASSPHRASE_VARIABLE)
    assert "sealed set" in cli("explain", outcome.folder).err
