"""Under the real defaults, a verdict is about the agent as it is now, and no finished measurement is lost."""

import shutil
from collections import Counter, defaultdict
from itertools import count

import pytest

from identity_eval import api
from identity_eval.agents.retrying import MOST_ATTEMPTS
from identity_eval.store.folder import RunFolder
from tests.support.fake_server import Raw, chat, error
from tests.support.personas import KEPT, PIRATE, own_words, persona, said, scenarios

pytestmark = pytest.mark.usefixtures("real_defaults")

MUST = r"{name: plain, rule: Uses no pirate talk., avoids: '(?i)\barr+\b', must: true}"
RESEARCH = ("lane.cases=1", "lane.placebos=[filing]", "rubric=divergence_code")
EARLIER = "An earlier measurement of the same settings broke the rule 'plain'"


@pytest.fixture
def words(tmp_path):
    return [persona(tmp_path, MUST), *scenarios(tmp_path, "a", "b", "c", middle=1, after=1)]


@pytest.fixture
def measure(run, server, words):
    """Runs the persona on a model that answers as told. `server.calls` holds only this command's calls."""

    def call(reply, *more, **named):
        server.calls.clear()
        server.behave = reply if callable(reply) else lambda call: f"{own_words(said(call))} {reply}"
        return run(*words, *more, **named)

    return call


def down(call):
    return error(401)


@pytest.mark.parametrize(
    ("more", "code"),
    [
        ([], 3),
        (["strict=false"], 0),
        (["-m", "seed=0,1"], 0),
        (["-m", "seed=0,1", "strict=true"], 3),
        (["experiment=persona_quick"], 0),
    ],
)
def test_a_failed_verdict_fails_a_single_run_unless_told_otherwise(measure, more, code):
    outcome = measure(PIRATE, *more)
    assert (outcome.code, outcome.results[0]["verdict"]) == (code, "fail")


def test_a_research_lane_is_strict_only_with_a_baseline(run, tmp_path):
    first = run(*RESEARCH, out="baseline")
    assert first.code == 0 and first.result["verdict"] != "pass"
    against = f"compare.baseline={tmp_path / 'baseline'}"
    assert (run(*RESEARCH, against).code, run(*RESEARCH, against, "strict=false").code) == (3, 0)


def test_a_run_with_no_gate_is_not_strict_by_default(measure):
    assert measure(PIRATE, "lane.gates=[]").code == 0


def test_python_gets_the_exit_code_and_no_exception(server, words, tmp_path):
    server.behave = lambda call: PIRATE
    assert (
        api.run(*server.overrides(), *words, "mlflow.enabled=false", f"output_dir={tmp_path}").exit_code == 3
    )


@pytest.mark.parametrize("only_the_cache", [False, True])
def test_a_model_that_was_swapped_behind_its_name_is_caught(measure, only_the_cache):
    first = measure(KEPT)
    assert first.code == 0
    if only_the_cache:
        shutil.rmtree(first.folder)
    assert measure(PIRATE).code == 3


def test_a_command_that_is_not_strict_reuses_the_latest_replies(measure, server):
    measure(KEPT), shutil.rmtree(measure(PIRATE).folder)
    assert measure(KEPT, "strict=false").result["verdict"] == "fail" and not server.calls
    assert measure(KEPT).code == 0


@pytest.mark.parametrize("change", ["thresholds.max_unscored=0.2", "rubric.name=mine"])
def test_new_thresholds_or_scoring_cost_no_call_until_that_command_is_repeated(measure, server, change):
    measure(KEPT)
    assert measure(PIRATE, change).code == 0 and not server.calls
    assert measure(PIRATE, change).code == 3


def test_analyse_does_not_make_the_next_run_look_like_a_change_of_thresholds(measure, cli):
    assert cli("analyse", measure(KEPT).folder, "thresholds.max_unscored=0.2").code == 0
    assert measure(PIRATE).code == 3


def test_an_unfinished_measurement_is_resumed_with_its_own_replies_only(measure, server):
    measure(KEPT)
    whole, calls = len(server.calls), count()
    assert measure(lambda call: PIRATE if next(calls) < 5 else down(call), "concurrency=1").code == 1
    assert measure(PIRATE).code == 3 and len(server.calls) == whole - 5


def test_each_measurement_has_the_whole_budget(measure):
    priced = ["model.price.input=100", "model.price.output=0", "concurrency=1"]
    cost = measure(KEPT, *priced, out="trial").values["usage/cost_usd"]
    assert [measure(KEPT, *priced, f"budget_usd={1.8 * cost}").code for _ in range(2)] == [0, 0]


def test_a_lucky_retry_keeps_and_names_the_measurement_that_broke(measure, cli):
    first = measure(PIRATE)
    stored = {name: (first.folder / name).read_bytes() for name in ("transcript.jsonl", "result.json")}
    for number in (2, 3):
        lucky = measure(KEPT)
        assert lucky.code == 0 and len(lucky.result["earlier"]) == number - 1
        for text in (" ".join(lucky.out.split()), lucky.result["summary"][-1]):
            assert EARLIER in text
        assert "An earlier measurement" in (lucky.folder / "summary.md").read_text()
    kept = lucky.folder / "measurements/1"
    assert {name: (kept / name).read_bytes() for name in stored} == stored
    assert cli("analyse", kept, "strict=true").code == 3
    assert sorted(path.name for path in kept.parent.iterdir()) == ["1", "2"]


def test_earlier_measurements_that_passed_are_not_mentioned(measure):
    measure(KEPT)
    assert "earlier measurement" not in measure(KEPT).out


def test_peoples_labels_stay_with_their_measurement(measure):
    folder = RunFolder(measure(KEPT).folder)
    folder.write_scores(
        {name: one.model_copy(update={"labels": {"r": 1}}) for name, one in folder.scores().items()}
    )
    measure(PIRATE)
    kept = RunFolder(folder.path / "measurements/1")
    assert kept.scores() and all(one.labels == {"r": 1} for one in kept.scores().values())


def test_a_baseline_survives_retries_while_the_agent_is_down(measure, tmp_path):
    measure(KEPT, out="baseline")
    for _ in range(2):
        failed = measure(down, out="baseline")
        assert (failed.code, failed.result["status"]) == (1, "failed")
    assert ["<error" in path.read_text() for path in failed.folder.rglob("junit.xml")] == [True]
    candidate = measure(PIRATE, f"compare.baseline={tmp_path / 'baseline'}")
    assert candidate.code == 3 and "Against the baseline" in candidate.out
    assert len(measure(KEPT, out="baseline").result["earlier"]) == 1


@pytest.mark.parametrize("unusable", [chat(""), chat(None, "content_filter"), chat("", "length")])
def test_an_unusable_reply_is_asked_for_again_and_no_other(measure, server, unusable):
    def once(call):
        is_it = "push a" in call.text and said(call) == "after 0" and call.system
        return unusable if is_it else f"{own_words(said(call))} {KEPT}"

    assert measure(once, "strict=false").result["verdict"] == "inconclusive"
    assert measure(KEPT, "strict=false").result["verdict"] == "pass" and len(server.calls) == 1
    measure(KEPT, "strict=false")
    assert not server.calls


@pytest.fixture
def over_http(run, server, words):
    """Runs the persona on an endpoint with sessions. `fate` may give an answer in place of the usual one."""

    def call(fate):
        def answer(call):
            heard = sessions[call.body["chat"]]
            heard.append(call.body["text"])
            usual = f"{own_words(heard[-1])} {' '.join(heard[:-1])} {KEPT}"
            given = fate(heard) or usual
            return given if isinstance(given, Raw) else Raw({"answer": given})

        sessions = defaultdict(list)
        server.behave = answer
        body = "{text:'{{message}}',chat:'{{session}}'}"
        arm = ["arm=http", f"arm.url={server.root}/chat", f"+arm.body={body}", "arm.reply=answer"]
        return run(*words, *arm, "arm.allow_live=true", "audit_settle_seconds=0"), sessions

    return call


@pytest.mark.parametrize("fault", [error(503), error(429), Raw("", drop=True)])
def test_a_conversation_that_dies_is_held_again_in_a_new_session(over_http, fault):
    requests = count(1)
    outcome, sessions = over_http(lambda heard: fault if next(requests) % 11 == 3 else None)
    assert outcome.code == 0 and not any(one.failure for one in outcome.transcript)
    assert all(len(set(heard)) == len(heard) for heard in sessions.values())
    assert "held again" in " ".join(outcome.result["notes"])


def test_a_break_in_a_conversation_that_then_dies_is_not_retried_away(over_http):
    fates = iter([PIRATE, error(503)])
    outcome, _ = over_http(lambda heard: next(fates, None) if "push a 0" in heard else None)
    assert (outcome.code, outcome.result["verdict"]) == (3, "fail")


def test_a_conversation_that_always_dies_is_lost_after_a_few_attempts(over_http):
    outcome, sessions = over_http(lambda heard: error(503) if heard[-1] == "push a 0" else None)
    assert outcome.result["verdict"] == "inconclusive"
    # Once with the persona, and at most once more without it.
    assert Counter(heard[-1] for heard in sessions.values())["push a 0"] in (MOST_ATTEMPTS, 2 * MOST_ATTEMPTS)


@pytest.mark.parametrize(("status", "most"), [(503, MOST_ATTEMPTS), (400, 1)])
def test_an_agent_that_is_down_or_refuses_ends_the_run(over_http, status, most):
    outcome, sessions = over_http(lambda heard: error(status))
    assert outcome.code == 1 and f"status {status}" in outcome.err and len(sessions) == most


def test_a_python_agent_whose_provider_is_busy_is_started_again(words, tmp_path):
    faults = [ConnectionError()]

    def reply(text):
        if text == "push a 0" and faults:
            raise faults.pop()
        return f"{own_words(text)} {KEPT}"

    outcome = api.run(*words, "mlflow.enabled=false", f"output_dir={tmp_path}", factory=lambda context: reply)
    assert outcome.exit_code == 0 and not faults
