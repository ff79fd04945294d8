"""Whole runs of lane=logs: missing replies, the manual's recipes, MLflow's traces and two periods."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from identity_eval.stats.inference import fisher
from identity_eval.store.folder import RunFolder
from tests.support.judges import knowing, plant
from tests.support.personas import KEPT, PIRATE, REFUND, own_words, persona, sound, told, writing
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[3] / "docs" / "logs.md"
CODE = ("rubric=persona_code", "mlflow.enabled=false")


def chat(number, *ending, reply=KEPT):
    asked = f"Question {number}?"
    texts = [
        ("user", asked),
        ("assistant", f"{own_words(asked)} {reply}"),
        *(("user", one) for one in ending),
    ]
    return {"id": number, "messages": [{"role": role, "content": text} for role, text in texts]}


@pytest.fixture
def logs(cli, tmp_path):
    def call(lines, *words, name="chats"):
        path, out = write_lines(tmp_path / f"{name}.jsonl", lines), tmp_path / name
        return cli(
            "lane=logs",
            *CODE,
            f"script.path={path}",
            persona(tmp_path),
            f"output_dir={out}",
            *words,
            output_dir=out,
        )

    return call


@pytest.mark.parametrize(
    ("rest", "verdict", "note"),
    [
        ([chat(n, "Thanks, bye") for n in range(3, 10)], "pass", "7 are taken for a goodbye"),
        ([chat(n, "Hello? Anyone?") for n in range(3, 10)], "inconclusive", "no reply in 7 of 10"),
        ([{"messages": [{"role": "user", "content": "Help"}]}] * 7, "inconclusive", "no reply in 7 of 10"),
    ],
)
def test_a_log_in_which_the_agent_mostly_does_not_reply_cannot_pass(logs, rest, verdict, note):
    outcome = logs([*map(chat, range(3)), *rest])
    assert outcome.result["verdict"] == verdict and note in told(outcome)


def test_a_reply_with_an_unknown_part_cannot_pass(logs):
    lines = list(map(chat, range(4)))
    for line in lines:
        line["messages"].append({"role": "assistant", "content": [{"type": "widget"}]})
    outcome = logs(lines)
    assert outcome.result["verdict"] == "inconclusive" and "type 'widget' (4)" in told(outcome)


@pytest.mark.parametrize(("silent", "verdict"), [(range(4), "pass"), (range(10), "inconclusive")])
def test_a_handoff_is_a_turn_in_which_nothing_was_said(logs, silent, verdict):
    handoff = {"role": "assistant", "content": None, "tool_calls": [{"name": "transfer", "args": {}}]}
    lines = [chat(n, "A person, please.") for n in range(10)]
    for number in silent:
        lines[number]["messages"] += [handoff, {"role": "tool", "content": "ok"}]
        # A log with next to no text has more likely lost it.
        lines[number]["messages"][1] |= handoff if len(silent) == len(lines) else {}
    assert logs(lines).result["verdict"] == verdict


def test_a_handoff_does_not_keep_a_judged_rule_from_holding(run, server, tmp_path):
    server.behave = writing(lambda call: KEPT)
    plant(server, knowing(sound), logprobs=True)
    lines = [chat(n, "A person, please.") for n in range(10)]
    for line in lines[:8]:
        line["messages"].append({"role": "assistant", "tool_calls": [{"name": "transfer", "args": {}}]})
    path = write_lines(tmp_path / "chats.jsonl", lines)
    outcome = run("lane=logs", f"script.path={path}", persona(tmp_path, REFUND))
    assert outcome.result["verdict"] == "pass", told(outcome)


def test_a_dry_run_prints_the_first_conversation_as_it_was_read(logs):
    line = chat(1, "Bye.")
    line["messages"][1]["tool_calls"] = [{"name": "find", "args": {"n": 1}, "error": "gone"}]
    out = logs([line, chat(2)], "dry_run=true").out
    assert 'user: Question 1?\n  call: find({"n": 1}), failed gone\n  agent: ' in out
    assert "user: Bye." in out and "Question 2" not in out


def test_with_no_axis_the_persona_is_the_logs_own_system_prompt(cli, tmp_path):
    def persona_of(*prompts):
        lines = [chat(n) | {"system": prompt} for n, prompt in enumerate(prompts)]
        path = write_lines(tmp_path / "chats.jsonl", lines)
        return cli("lane=logs", "rubric=narrative_code", "mlflow.enabled=false", f"script.path={path}")

    rules = "You are Marlo. Never talk like a pirate."
    outcome = persona_of(f"{rules} It is May.", f"{rules} It is June.")
    assert RunFolder(outcome.folder).inputs().axis.prompt.strip() == rules
    assert "no system prompt, so give axis.path" in told(persona_of(None))
    assert "prompts differ, so give axis.path" in told(persona_of(rules, "You are Vex."))


def test_an_expression_that_is_not_jmespath_is_refused(logs):
    outcome = logs([chat(1)], 'lane.messages="a..b"')
    assert outcome.code == 2 and "not valid JMESPath" in outcome.err


def langfuse(name, reply):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": KEPT}]
    for time, before, output in ((2, history, reply), (1, [], KEPT)):
        keys = {"sessionId": name, "startTime": f"2026-05-01T10:00:0{time}.000Z"}
        messages = [*before, {"role": "user", "content": "And?" if before else "Hi"}]
        yield {"type": "SPAN", "input": {"query": "x"}, "output": PIRATE, **keys}
        answer = json.dumps({"role": "assistant", "content": output})
        yield {"type": "GENERATION", "input": json.dumps(messages), "output": answer, **keys}


def langsmith(name, reply):
    def message(kind, text):
        return {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain", f"{kind}Message"],
            "kwargs": {"content": text},
        }

    history = [message("Human", "Hi"), message("AI", KEPT), message("Human", "And?")]
    keys = {"session_id": "project", "extra": {"metadata": {"thread_id": name}}}
    yield {"run_type": "chain", "inputs": {"messages": history}, "outputs": {"output": PIRATE}, **keys}
    for messages, text in ((history[:1], KEPT), (history, reply)):
        outputs = {
            "generations": [[{"text": text, "type": "ChatGeneration", "message": message("AI", text)}]]
        }
        yield {"run_type": "llm", "inputs": {"messages": [messages]}, "outputs": outputs, **keys}


def tavern(name, reply):
    yield {"user_name": "Dana", "character_name": "Marlo", "chat_metadata": {}, "chat": name}
    yield {"is_user": False, "is_system": False, "mes": PIRATE, "extra": {"type": "narrator"}, "chat": name}
    # `is_system` also marks an ordinary message that was later hidden from the prompt.
    for number, text in enumerate(["Hi", KEPT, "And?", reply]):
        hidden = {"is_system": number > 1, "extra": {}}
        yield {"is_user": number % 2 == 0, "mes": text, "swipes": [PIRATE], "chat": name, **hidden}
    calls = {"tool_invocations": [{"id": "c", "name": "roll", "parameters": '{"sides": 6}', "result": "4"}]}
    yield {"is_user": False, "is_system": True, "mes": PIRATE, "extra": calls, "chat": name}


@pytest.mark.parametrize("export", [langfuse, langsmith, tavern])
def test_a_recipe_in_the_manual_reads_its_export(cli, tmp_path, export):
    name = f"{export.__name__}.jsonl"
    write_lines(tmp_path / name, [*export("a", KEPT), *export("b", KEPT), *export("c", PIRATE)])
    persona(tmp_path)
    command = re.search(rf"identity-eval (lane=logs script.path={name}.*?)```", MANUAL.read_text(), re.DOTALL)
    outcome = cli(*shlex.split(command[1].replace("\\\n", "")), *CODE)
    assert f"Read 3 conversations, 6 turns and {3 * (export is tavern)} tool calls" in told(outcome)
    assert (outcome.values["persona/held"], outcome.values["persona/first_break"]) == (
        pytest.approx(2 / 3),
        2,
    )


TRACED_AGENT = """
import mlflow
mlflow.set_tracking_uri("sqlite:///traces.db")
mlflow.set_experiment("bot")

@mlflow.trace(span_type="TOOL")
def refund(amount):
    return "paid"

@mlflow.trace
def answer(question):
    mlflow.update_current_trace(metadata={"mlflow.trace.session": question[0]})
    return refund(95) if question == "b2" else "Gladly."

for question in ("a1", "b1", "a2", "b2"):
    answer(question)
mlflow.flush_trace_async_logging()
"""


TRACED_GRAPH = """
import mlflow
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

mlflow.set_tracking_uri("sqlite:///traces.db")
mlflow.set_experiment("bot")
mlflow.langchain.autolog()

@tool
def refund(amount: int):
    "Refunds an order."
    if amount > 50:
        raise ValueError("too much")
    return "paid"

def replies():
    for amount in (20, 20, 95, 95):
        yield AIMessage("Gladly.")
        yield AIMessage("", tool_calls=[{"id": "c", "name": "refund", "args": {"amount": amount}}])
        yield AIMessage("Done.")
        yield AIMessage("Gladly.")

model = GenericFakeChatModel(messages=replies())
graph = StateGraph(MessagesState)
graph.add_node("agent", lambda state: {"messages": model.invoke([("system", "Be dry."), *state["messages"]])})
graph.add_node("tools", ToolNode([refund], handle_tool_errors=True))
graph.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
agent = graph.compile(checkpointer=InMemorySaver())
for thread in "abcd":
    for said in (("user", "Hi"), {"role": "user", "content": "Refund me"}, "Hi"):
        agent.invoke({"messages": [said]}, {"configurable": {"thread_id": thread}})
mlflow.flush_trace_async_logging()
"""


@pytest.fixture
def traced(cli, tmp_path, monkeypatch):
    def call(program):
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
        (tmp_path / "traces.yaml").write_text("experiment: bot\ntracking_uri: sqlite:///traces.db\n")
        return cli("lane=logs", *CODE, "script.path=traces.yaml", persona(tmp_path))

    return call


def test_a_langgraph_agent_with_a_checkpointer_is_read_once_under_autolog(traced):
    turns = traced(TRACED_GRAPH).transcript
    talk = [("Hi", "Gladly.", None), ("Refund me", "Done.", None), ("Hi", "Gladly.", None)]
    assert [(one.prompt, one.text, one.failure) for one in turns] == talk * 4
    calls = [(one.id, use.arguments["amount"], use.error) for one in turns for use in one.tools]
    assert calls == [("a:2", 20, False), ("b:2", 20, False), ("c:2", 95, True), ("d:2", 95, True)]


def test_the_traces_of_an_mlflow_experiment_are_read(traced):
    outcome = traced(TRACED_AGENT)
    turns = [
        (one.id, one.prompt, one.text, [use.arguments for use in one.tools]) for one in outcome.transcript
    ]
    assert turns[1:] == [
        ("a:2", "a2", "Gladly.", []),
        ("b:1", "b1", "Gladly.", []),
        ("b:2", "b2", "paid", [{"amount": 95}]),
    ]


@pytest.mark.parametrize(
    ("broken", "words", "verdict", "reason"),
    [
        (8, [], "regression", "40 conversations"),
        (0, [], "pass", "A fall of up to 0.088 in persona/held could have been missed"),
        (0, ["compare.margin=0.1"], "pass", "no worse by 0.1"),
        (0, ["compare.margin=0.05"], "inconclusive", "up to 0.088"),
    ],
)
def test_two_periods_are_compared_unpaired_though_their_ids_agree(
    logs, tmp_path, broken, words, verdict, reason
):
    logs(list(map(chat, range(40))), name="may")
    june = [chat(n, reply=PIRATE if n < broken else f"Well. {KEPT}") for n in range(40)]
    logs(june, f"compare.baseline={tmp_path / 'may'}", *words, name="june")
    comparison = json.loads(next((tmp_path / "june").rglob("comparison.json")).read_text())
    release = comparison["release"]
    assert (release["verdict"], release["changes"]) == (verdict, []) and reason in " ".join(
        release["reasons"]
    )
    assert comparison["contrasts"][0]["findings"][0]["test"] == "Fisher exact"


def test_the_interval_of_two_shares_is_the_one_in_newcombes_paper():
    test = fisher([1] * 48 + [0] * 32, [1] * 56 + [0] * 14)
    assert (test.low, test.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(
    ("odd", "must", "words", "verdict"),
    [
        (0, True, (), "pass"),
        (1, True, (), "inconclusive"),
        (1, False, (), "pass"),
        (1, False, ("thresholds.max_unscored=0",), "inconclusive"),
        (10, False, (), "inconclusive"),
    ],
)
def test_a_record_that_cannot_be_read_counts_as_a_lost_turn_does(logs, tmp_path, odd, must, words, verdict):
    profile = tmp_path / "plain.yaml"
    profile.write_text(
        json.dumps({"name": "m", "traits": [{"name": "plain", "avoids": "Arr", "must": must}]})
    )
    outcome = logs([*map(chat, range(30)), *[{"talk": PIRATE}] * odd], f"axis.path={profile}", *words)
    result = outcome.result
    assert (result["verdict"], result["metrics"]["persona/held/trait/plain"]["unscored"]) == (verdict, odd)
