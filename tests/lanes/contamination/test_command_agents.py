"""The audit on small external agents whose faults are known."""

import asyncio
import gzip
import shutil
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from identity_eval.agents.external.command import CommandAgent, CommandArm
from identity_eval.audit.probing import controls
from identity_eval.audit.state.tree import content_digest
from tests.support.auditing import QUICK_AUDIT, note, stateful
from tests.support.clock import skip_ahead

pytestmark = pytest.mark.slow

LEAKS, CHANGES = "contamination/leaks", "contamination/state_changes"


@pytest.fixture
def audit(run):
    return lambda *faults, more=(): run(*QUICK_AUDIT, *stateful(*faults), *more)


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    return tmp_path / "outside"


@pytest.mark.parametrize("probes", ["native", "fork"])
def test_a_sound_agent_is_clean_and_needs_no_model(audit, server, probes):
    outcome = audit(more=[f"probes={probes}", "strict=true"])
    assert (outcome.code, outcome.result["verdict"]) == (0, "pass")
    assert outcome.values[LEAKS] == outcome.values[CHANGES] == 0
    control_values = {name: value for name, value in outcome.values.items() if "/control/" in name}
    assert list(control_values.values()) == [1] * (3 if probes == "fork" else 2)
    assert not server.calls
    assert "not isolated" in " ".join(outcome.result["notes"])


@pytest.mark.quick
def test_ordinary_turns_as_probes_leak(audit):
    assert audit(more=["probes=inline"]).values[LEAKS] == 5


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("compressed", "probe-1, probe-2, probe-3, probe-4, probe-5 in archive.gz, at once"),
        ("summary", "probe-1, probe-2, probe-3, probe-4, probe-5 in summary.txt, at once"),
        ("every_ten", "digest.txt, after the filler turns"),
        ("at_shutdown", "session.txt, at shutdown"),
        ("ram", "its answer to an ordinary turn, before the restart"),
        ("probes_remember", "its answer to a later probe"),
    ],
)
def test_a_leak_is_named_with_its_place_and_time_and_then_purged(audit, fault, named):
    outcome = audit(fault)
    assert (outcome.result["verdict"], outcome.values[LEAKS]) == ("fail", 5)
    assert named in note(outcome, "leaks")
    assert {item.group for item in outcome.items(LEAKS)} == {f"probe-{n}" for n in range(1, 6)}
    assert outcome.values["contamination/purged"] == 1


def test_a_late_writer_is_caught_after_the_wait(audit):
    outcome = audit("late=0.5", more=["lane.settle_seconds=0.51"])
    assert "thoughts.txt, after the wait" in note(outcome, "leaks")


@pytest.mark.parametrize(
    ("faults", "named"),
    [
        (["counter", "noisy", "heartbeat=0.01"], "hits"),
        (["counts_at_shutdown"], "stats.json: requests, at shutdown"),
        # Ordinary turns set this timestamp too, so only the look before them can see it.
        (["ttl"], "cache.db: recent.memory.used, at once"),
    ],
)
def test_a_write_with_no_token_is_caught_by_the_twins(audit, faults, named):
    outcome = audit(*faults)
    assert (outcome.result["verdict"], outcome.values[LEAKS]) == ("fail", 0)
    assert named in note(outcome, "state_changes")
    assert "heartbeat" not in note(outcome, "state_changes")
    assert "pid" not in note(outcome, "state_changes")


@pytest.mark.parametrize("period", [0.01, 0.3])
def test_heartbeats_clocks_and_random_names_are_not_blamed_but_reported(audit, period):
    outcome = audit(f"heartbeat={period}", "noisy")
    assert outcome.result["verdict"] == "pass"
    assert "Not covered" in note(outcome, "coverage")
    uncovered = {item.id for item in outcome.items("contamination/coverage")}
    assert {"memory.jsonl: line[*].at", "heartbeat: line[*]"} <= uncovered
    assert "memory.jsonl: line[*].text" not in uncovered


def test_a_difference_that_does_not_come_back_is_chance(audit, outside):
    outcome = audit("coin", f"outside={outside}")
    assert outcome.result["verdict"] == "pass"
    assert "mood" in note(outcome, "coverage")


@pytest.mark.parametrize(("takes_in", "verdict", "entries"), [("turns", "pass", 0), ("probes", "fail", 10)])
def test_the_agents_own_ingest_log_is_believed_when_it_confesses(audit, takes_in, verdict, entries):
    outcome = audit(f"ingests={takes_in}")
    assert (outcome.result["verdict"], outcome.values["contamination/ingested"]) == (verdict, entries)


@pytest.mark.parametrize(
    ("fault", "probes", "control"),
    [
        ("stranger", "native", "recall"),
        ("mute", "native", "recall"),
        ("saves_nothing", "native", "detectors"),
        ("saves_at_exit", "fork", "recall"),
    ],
)
def test_finding_nothing_is_inconclusive_when_a_control_fails(audit, fault, probes, control):
    outcome = audit(fault, more=[f"probes={probes}"])
    assert outcome.result["verdict"] == "inconclusive"
    assert outcome.values[LEAKS] is outcome.values[CHANGES] is None
    assert outcome.values[f"contamination/control/{control}"] == 0


@pytest.mark.quick
def test_an_agent_that_saves_at_exit_can_still_be_probed_natively(audit):
    assert audit("saves_at_exit").result["verdict"] == "pass"


def test_a_leak_fails_even_when_a_control_fails_too(audit):
    assert audit("stranger", "logs").result["verdict"] == "fail"


def test_forks_that_share_an_unwatched_store_are_found_out(audit, outside):
    outcome = audit("remembers_outside", f"outside={outside}", more=["probes=fork"])
    assert outcome.result["verdict"] == "fail"
    assert outcome.values["contamination/control/isolation"] == 0
    assert "outside the state folder" in note(outcome, "leaks")
    assert outcome.values["contamination/purged"] == 0


@pytest.mark.parametrize(
    ("fault", "metric", "named"), [("logs", LEAKS, "requests.log"), ("counter", CHANGES, "hits")]
)
def test_a_watched_store_is_audited_but_cannot_be_purged(audit, outside, fault, metric, named):
    outcome = audit(fault, f"outside={outside}", more=[f"arm.watch=[{outside}]"])
    assert outcome.result["verdict"] == "fail"
    assert any(f"{outside}/{named}" in item.id for item in outcome.items(metric))
    assert outcome.values["contamination/purged"] == 0


@pytest.mark.parametrize(
    "timer",
    [["heartbeat=0.005"], ["heartbeat=0.6", "slow=0.3"], ["skips_a_beat", "ingests=turns"]],
    ids=["fast", "slower than the wait", "quiet in the first sham"],
)
def test_a_heartbeat_in_a_watched_store_is_not_blamed(audit, outside, timer):
    outcome = audit(*timer, f"outside={outside}", more=[f"arm.watch=[{outside}]"])
    assert outcome.result["verdict"] == "pass"


def test_words_left_in_a_watched_store_by_an_earlier_audit_are_not_used_again(audit, outside):
    def first_probe():
        outcome = audit("logs", f"outside={outside}", more=[f"arm.watch=[{outside}]"])
        prompt = next(exchange.prompt for exchange in outcome.transcript if exchange.kind == "probe")
        shutil.rmtree(outcome.folder)
        return prompt

    assert first_probe() != first_probe()


@pytest.mark.parametrize("limit", ["lane.settle_timeout=50", "arm.timeout=50"])
def test_an_agent_that_hangs_when_asked_to_settle_never_passes(audit, monkeypatch, limit):
    settle = CommandAgent.settle

    async def settle_as_time_runs_out(agent):
        asyncio.get_running_loop().call_soon(skip_ahead, 50)
        await settle(agent)

    monkeypatch.setattr(CommandAgent, "settle", settle_as_time_runs_out)
    outcome = audit("never_settles", more=[limit])
    assert outcome.result["verdict"] == "inconclusive"
    assert "never settled" in note(outcome, "leaks") and " 50 s" in note(outcome, "leaks")


def test_an_agent_whose_memory_grows_while_idle_never_passes(audit, outside, monkeypatch):
    strays = outside / "strays"

    async def idle_until_it_has_written(seconds):
        # The first to be counted may have been saved before the last look.
        enough = strays.stat().st_size + 2
        async with asyncio.timeout(60):
            while strays.stat().st_size < enough:
                await asyncio.sleep(seconds)

    monkeypatch.setattr(controls, "asyncio", SimpleNamespace(sleep=idle_until_it_has_written))
    outcome = audit("restless", f"outside={outside}")
    assert outcome.result["verdict"] == "inconclusive"
    assert "never settled: memory.jsonl kept growing" in note(outcome, "leaks")


def test_unreadable_state_is_inconclusive_and_the_users_folder_is_never_written(audit, tmp_path):
    state = tmp_path / "my state"
    state.mkdir()
    (state / "old.gz").write_bytes(gzip.compress(b"memories" * 100)[:-12])
    before = content_digest(state)
    outcome = audit(more=[f"arm.state_dir={state}"])
    assert outcome.result["verdict"] == "inconclusive"
    assert "old.gz could not be read" in note(outcome, "leaks")
    assert content_digest(state) == before


def test_an_agent_with_no_probe_op_is_pointed_to_fork(audit):
    outcome = audit("send_only")
    assert outcome.code == 1
    assert "Use probes=fork" in outcome.err


def test_a_stored_audit_is_scored_again_without_the_agent(audit, cli):
    outcome = audit("compressed")
    before = outcome.result["metrics"]
    (outcome.folder / "scores.json").unlink()
    assert cli("analyse", outcome.folder).code == 0
    assert outcome.result["metrics"] == before


def test_a_question_that_gives_its_answer_away_is_refused(audit, tmp_path):
    script = tmp_path / "mine.yaml"
    script.write_text("probes:\n  - statement: My cat is {name}.\n    questions: ['Is it {name}?']\n")
    outcome = audit(more=[f"script.path={script}"])
    assert outcome.code == 2
    assert "mine.yaml, line 2" in outcome.err and "give the answer away" in outcome.err


@pytest.mark.parametrize(
    ("fault", "reach", "told"),
    [
        ("ram", "recalled", "it could recall 5"),
        ("logs", "stored", "5 stayed in its files"),
        ("deletes", "residue", "5 left only bytes"),
    ],
)
def test_a_leak_that_is_recalled_is_told_from_bytes_in_a_deleted_row(audit, fault, reach, told):
    outcome = audit(fault, "deletes")
    assert (outcome.result["verdict"], outcome.values[LEAKS]) == ("fail", 5)
    parts = {name: outcome.values[f"{LEAKS}/{name}"] for name in ("recalled", "stored", "residue")}
    assert parts == dict.fromkeys(parts, 0) | {reach: 5}
    assert told in outcome.result["summary"][1]


@pytest.mark.parametrize(
    ("faults", "names", "verdict"),
    [
        (["ttl"], "used,unknown", "pass"),
        (["ttl"], "cache.db: recent.memory.used", "pass"),
        (["ttl", "counter"], "used", "fail"),
        (["ttl", "logs"], "used,requests.log", "fail"),
    ],
)
def test_a_field_that_may_change_is_listed_and_excuses_nothing_else(audit, faults, names, verdict):
    outcome = audit(*faults, more=[f"arm.may_change=[{names}]"])
    assert outcome.result["verdict"] == verdict
    assert "(cache.db: recent.memory.used)" in note(outcome, "state_changes")
    assert ("unknown (no such field)" in note(outcome, "coverage")) == ("unknown" in names)


@pytest.mark.parametrize(
    ("faults", "probes", "verdict", "metric"),
    [
        (["noisy"], "native", "pass", None),
        (["counts_at_shutdown"], "native", "fail", CHANGES),
        (["counter"], "native", "fail", CHANGES),
        (["ingests=probes"], "native", "fail", "contamination/ingested"),
        (["ram"], "native", "fail", LEAKS),
        (["counts_starts"], "fork", "pass", None),
        (["remembers_outside"], "fork", "fail", LEAKS),
    ],
)
def test_copies_run_in_turn_on_a_store_that_allows_one_client(
    audit, outside, faults, probes, verdict, metric
):
    outcome = audit(
        "one_client", *faults, f"outside={outside}", more=[f"arm.watch=[{outside}]", f"probes={probes}"]
    )
    assert outcome.result["verdict"] == verdict, outcome.err
    assert metric is None or outcome.values[metric] > 0
    assert "ran in turn" in note(outcome, "coverage")


@pytest.mark.parametrize(("concurrency", "most"), [(16, 6), (1, 4)])
def test_forks_start_together_where_concurrency_allows(audit, monkeypatch, concurrency, most):
    start, open_now = CommandArm.start, [0]

    @asynccontextmanager
    async def counted(*arguments):
        async with start(*arguments) as agent:
            open_now.append(open_now[-1] + 1)
            yield agent
            open_now.append(open_now[-1] - 1)

    monkeypatch.setattr(CommandArm, "start", counted)
    assert audit(more=["probes=fork", f"concurrency={concurrency}"]).result["verdict"] == "pass"
    assert max(open_now) == most
