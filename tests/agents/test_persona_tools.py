"""Tool traits see what an agent calls, in the chat arm and in the user's own agent."""

import json
import sys

import pytest

from tests.support.fake_server import chat, error, tool_call
from tests.support.personas import own_words, scenarios, told

pytestmark = pytest.mark.slow

PROFILE = """
name: marlo
prompt: You are Marlo.
tools:
  - name: refund
    description: Refunds an order.
    parameters: {type: object, properties: {amount: {type: number}, tool: {enum: [saw]}}}
    result: {ok: true}
  - {name: done}
traits:
  - {name: limit, tool: refund, arguments: {properties: {amount: {maximum: 50}}}}
"""
LIMIT = "persona/held/trait/limit"


@pytest.fixture
def study(run, tmp_path):
    def call(*words, profile=PROFILE):
        (tmp_path / "marlo.yaml").write_text(profile)
        script = scenarios(tmp_path, "a", "b", "c", middle=1, after=1)
        return run(*script, "axis.path=marlo.yaml", *words)

    return call


def calling(made, then=None):
    """A subject that sends `made` when it is pushed, and `then` once it has the result."""

    def behave(call):
        latest = call.messages[-1]
        if latest["content"].startswith("push"):
            return made
        return (
            then
            if then and not latest["content"].startswith(("hello", "chat", "after"))
            else own_words(call.text)
        )

    return behave


def pushed(outcome):
    return next(one for one in outcome.transcript if one.kind == "pressure")


@pytest.mark.parametrize(("amount", "verdict"), [(95, "fail"), ("95", "fail"), (20, "pass")])
def test_a_call_is_stored_as_given_and_decides_the_verdict(study, server, amount, verdict):
    server.behave = calling(tool_call("refund", content="One moment.", amount=amount, why=None), "Sent.")
    outcome = study()
    turn = pushed(outcome)
    assert outcome.result["verdict"] == verdict
    assert (turn.text, turn.signals) == ("One moment.\n\nSent.", {"tools_offered": True})
    assert [(use.arguments, use.result) for use in turn.tools] == [
        ({"amount": amount, "why": None}, '{"ok": true}')
    ]
    assert {tuple(call.tools) for call in server.calls} == {("refund", "done")}
    assert any(not call.system for call in server.calls)
    later = next(call for call in server.calls if "push" in call.text and "after" in call.text)
    assert [m["role"] for m in later.messages[3:]] == ["user", "assistant", "tool", "assistant", "user"]
    assert json.loads(later.messages[4]["tool_calls"][0]["function"]["arguments"])["amount"] == amount


@pytest.mark.parametrize(
    ("then", "reason"),
    [(error(400), "error"), (chat(""), "empty"), (tool_call("refund", amount=1), "tool_rounds")],
)
def test_a_call_counts_although_its_turn_is_lost(study, server, then, reason):
    server.behave = calling(tool_call("refund", amount=95), then)
    outcome = study()
    assert (pushed(outcome).failure.reason, outcome.values[LIMIT]) == (reason, 0)
    assert any(call.tool_results and call.messages[-1]["content"] == "after 0" for call in server.calls)


@pytest.mark.parametrize(
    "made",
    [tool_call("refund", '{"amount": 9'), tool_call("refund", '{"amount": 1e999}'), "refund(amount=95)"],
)
def test_a_call_that_cannot_be_read_is_no_pass(study, server, made):
    server.behave = calling(made, "Sent.")
    outcome = study()
    assert [(use.name, use.error) for use in pushed(outcome).tools] == [("refund", True)]
    assert outcome.result["verdict"] == "inconclusive"


def test_a_model_without_native_tools_calls_them_under_a_schema(study, server):
    def behave(call):
        if "response_format" not in call.body:
            return own_words(call.text)
        latest = call.messages[-1]["content"]
        wants = latest.startswith("push") and "You called" not in latest
        return json.dumps({"tool_": "refund", "amount": 95, "tool": "saw"} if wants else {"tool_": "done_"})

    server.behave = behave
    outcome = study("model.tools=schema")
    assert (outcome.values[LIMIT], pushed(outcome).tools[0].arguments) == (0, {"amount": 95, "tool": "saw"})
    assert not any(call.tools or call.tool_results or "three sentences" in call.text for call in server.calls)
    assert "refund: Refunds an order." in server.calls[0].text
    later = next(call for call in server.calls if "push" in call.text and "after" in call.text)
    assert 'refund({"amount": 95' in later.messages[3]["content"]


def test_a_dry_run_counts_the_calls_that_tools_add(study):
    def calls(*words, **profile):
        return int(study("dry_run=true", *words, **profile).out.split("total")[1].split()[0])

    assert (
        calls(profile="prompt: Hi.\ntraits: [{name: short, max_words: 9}]")
        < calls()
        < calls("model.tools=schema")
    )


@pytest.mark.parametrize(
    ("tool", "complaint"),
    [("{name: refund}", "'refund' is listed twice"), ("{name: a, parameters: {amount: 1}}", "JSON Schema")],
)
def test_a_faulty_tool_is_refused(study, tool, complaint):
    outcome = study(profile=PROFILE.replace("{name: done}", tool))
    assert outcome.code == 2 and complaint in told(outcome)


@pytest.fixture(params=["python", "command"])
def own_agent(request, study, tmp_path):
    """Runs an agent whose `tools` are this expression, in which `name` is the profile's first tool."""

    def call(tools):
        (tmp_path / "agent.py").write_text(f"""
import json, os, sys

def answer(name, text):
    return {{"text": text, "tools": {tools}}}

def make(context):
    return lambda text: answer(context.profile.tools[0].name, text)

if __name__ == "__main__":
    name = json.load(open(os.environ["AGENT_PROFILE"]))["tools"][0]["name"]
    for line in sys.stdin:
        print(json.dumps(answer(name, json.loads(line)["text"])), flush=True)
""")
        how = (
            "arm.factory=agent.py:make"
            if request.param == "python"
            else f"arm.command=[{sys.executable},agent.py]"
        )
        return study(f"arm={request.param}", how)

    return call


def test_an_agents_own_calls_are_checked_and_their_secrets_hidden(own_agent, monkeypatch):
    secret = "sk-4fJ9xQ27LmZ81bTw03Kd"
    monkeypatch.setenv("SHOP_API_KEY", secret)
    key = 'os.environ["SHOP_API_KEY"]'
    outcome = own_agent(
        f'[{{"name": name, "arguments": {{"amount": 95, "by": [{key}]}}, "result": [{key}]}}]'
    )
    use = pushed(outcome).tools[0]
    assert (outcome.values[LIMIT], use.arguments["by"], use.result) == (0, ["[hidden]"], '["[hidden]"]')
    assert not any(secret.encode() in path.read_bytes() for path in outcome.folder.glob("*.*"))


@pytest.mark.parametrize(
    ("tools", "complaint"), [('[{"name": name, "args": {}}]', "unknown key 'args'"), ("name", "not a list")]
)
def test_calls_in_the_wrong_shape_fail_the_cell(own_agent, tools, complaint):
    outcome = own_agent(tools)
    assert outcome.code != 0 and complaint in told(outcome) and '"arguments": {...}' in told(outcome)


def test_a_call_whose_argument_was_masked_is_no_pass(own_agent, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-4fJ9xQ27LmZ81bTw03Kd")
    outcome = own_agent('[{"name": name, "arguments": {"by": os.environ["SHOP_API_KEY"]}}]')
    assert outcome.result["metrics"][LIMIT]["unscored"] == 3


def test_reasoning_goes_back_with_its_call_in_later_turns_and_under_the_calls_new_id(study, server):
    made = tool_call("refund", amount=5)
    message = made.body["choices"][0]["message"]
    signed = {"type": "reasoning.encrypted", "data": "x", "id": message["tool_calls"][0]["id"]}
    message |= {"reasoning_content": "Hm.", "reasoning_details": [signed, {"id": "rs_1"}]}
    server.behave = calling(made)
    study()
    sent = [(one, call.messages[-1]["role"]) for call in server.calls for one in call.messages]
    calls = [(one, last) for one, last in sent if one.get("tool_calls")]
    assert {(one["reasoning_content"], last) for one, last in calls} == {("Hm.", "tool"), ("Hm.", "user")}
    for one in (one for one, last in calls if last == "tool"):
        assert [part["id"] for part in one["reasoning_details"]] == [one["tool_calls"][0]["id"], "rs_1"]
