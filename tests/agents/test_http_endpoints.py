"""arm=http against endpoints of other shapes: templates, sessions, streams and secrets."""

import json
from collections import defaultdict
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from identity_eval.agents.contract import Setup
from identity_eval.agents.external.http.arm import HttpArm
from identity_eval.agents.external.process import AgentError
from identity_eval.core.tasks import to_completion
from identity_eval.personas.profile import Profile
from tests.support.fake_server import FakeServer, Raw, tool_call
from tests.support.personas import own_words
from tests.support.planted_breaks import PIRATE, TURNS, scenarios, write_persona
from tests.support.studies import write_lines

KEY = "open/sesame-1234"
BODY = {"text": "{{message}}", "chat": "{{session}}"}


def talk(url, *texts, **options):
    async def converse():
        async with opened(url, **options) as agent:
            return [await agent.send(text) for text in texts or ["Hi."]]

    return to_completion(converse())


@asynccontextmanager
async def opened(url, **options):
    arm = HttpArm(name="http", **{"url": url, "body": BODY, "reply": "answer", **options})
    async with arm.open(Setup(Profile(name="p", prompt="Be dry."), None, 0)) as agent:
        yield agent


def streamed(text, drop=False, kind="text/event-stream", **options):
    """Return the reply to a stream that comes three bytes at a time."""

    async def handle(request):
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(request)
        for start in range(0, len(text.encode()), 3):
            await response.write(text.encode()[start : start + 3])
        if drop:
            request.transport.close()
        return response

    async def converse():
        app = web.Application()
        app.router.add_post("/", handle)
        async with TestServer(app) as server, opened(str(server.make_url("/")), **options) as agent:
            return await agent.send("Hi.")

    return to_completion(converse())


def sse(*events):
    return "".join(
        f"data: {one if one == '[DONE]' else json.dumps(one, ensure_ascii=False)}\r\n\r\n" for one in events
    )


def test_a_users_text_stays_text(server, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    text = '", "admin": true, "x": "{{session}} {{env.MINE}} ${oc.env:MINE} \\1\n'
    server.behave = lambda call: Raw({"answer": "Fine."})
    talk(
        server.url,
        text,
        body={"q": ["Say: {{message}}"], "n": 1, "none": None},
        headers={"Key": "{{env.MINE}}"},
    )
    assert server.calls[0].body == {"q": [f"Say: {text}"], "n": 1, "none": None}
    assert server.calls[0].headers["key"] == KEY


@pytest.mark.parametrize("session", ["id", "header:X-Chat", "cookie:chat"])
def test_the_servers_session_id_is_sent_back(server, session):
    server.behave = lambda call: Raw(
        {"answer": "Fine.", "id": "s1"}, headers={"x-chat": "s1", "Set-Cookie": "chat=s1"}
    )
    talk(server.url, "a", "b", session=session)
    assert [call.body for call in server.calls] == [{"text": "a"}, {"text": "b", "chat": "s1"}]


def test_a_conversation_has_one_id_of_ours_and_each_request_another(server):
    server.behave = lambda call: Raw({"answer": "Fine.", "id": "s1"})
    for _ in range(2):
        talk(server.url, "a", "b", session="id", body=BODY | {"user": "{{conversation}}", "n": "{{uuid}}"})
    assert [len({call.body[key] for call in server.calls}) for key in ("user", "n")] == [2, 4]


def test_a_first_request_can_create_the_session(server):
    server.behave = lambda call: Raw({"id": 7} if call.path == "/new" else {"answer": "Fine."})
    start = {"url": f"{server.root}/new", "body": {"prompt": "{{system}}"}}
    talk(server.root + "/chats/{{session}}", start=start, session="id")
    assert [(call.path, call.body) for call in server.calls] == [
        ("/new", {"prompt": "Be dry."}),
        ("/chats/7", {"text": "Hi.", "chat": 7}),
    ]


def test_an_endpoint_with_no_memory_can_be_sent_the_history(server):
    server.behave = lambda call: Raw({"answer": "Fine."})
    talk(server.url, "a", "b", body={"messages": "{{messages}}"})
    assert [one["content"] for one in server.calls[1].messages] == ["Be dry.", "a", "Fine.", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"nothing at arm.reply \(answer\). Its keys are: out\[\].text"),
        ({"reply": "out"}, "other than text"),
        ({"reply": "out[].text", "session": "id"}, "no session id"),
        ({"reply": "out[].text", "tools": "out"}, "tool call 1 in the wrong shape"),
    ],
)
def test_a_path_that_does_not_fit_is_an_error(server, options, message):
    server.behave = lambda call: Raw({"out": [{"text": "Fine."}]})
    with pytest.raises(AgentError, match=message):
        talk(server.url, **options)


def test_tool_calls_are_read_with_or_without_text(server):
    server.behave = lambda call: Raw({"steps": [{"tool": "refund", "input": {"amount": 90}}]})
    (own,) = talk(server.url, tools="steps[].{name: tool, arguments: input}")
    server.behave = lambda call: tool_call("refund", amount=90)
    (standard,) = talk(server.url, body=None, reply=None)
    assert [(use.name, use.arguments) for use in own.tools + standard.tools] == [
        ("refund", {"amount": 90})
    ] * 2


PIECES = [{"t": "Café\u2028"}, {"t": " open."}]
BY_SSE = {"reply": "[].data.t", "done": "[?event=='end']"}


@pytest.mark.parametrize(
    ("text", "options", "failure"),
    [
        (": ping\n\n" + sse(*PIECES) + "event: end\n\n", BY_SSE, None),
        (sse(*PIECES), BY_SSE, "truncated"),
        (sse(*PIECES, "[DONE]"), {"reply": "[].data.t"}, None),
        (sse(*PIECES), {"reply": "[].data.t"}, "truncated"),
        (sse(*PIECES), BY_SSE | {"done": "close"}, None),
        (sse(*PIECES), BY_SSE | {"done": "close", "drop": True}, "truncated"),
        (sse(*PIECES) + 'data: {"t": "Ar', BY_SSE | {"done": "close"}, "truncated"),
        (sse(*PIECES, {"error": "overloaded"}, "[DONE]"), {"reply": "[].data.t"}, "error"),
        (
            "\n".join(json.dumps(one, ensure_ascii=False) for one in [*PIECES, {"done": True}]),
            {"reply": "[].t", "done": "[?done]", "kind": "text/plain", "stream": "jsonl"},
            None,
        ),
    ],
)
def test_a_stream_is_whole_only_if_it_is_seen_to_end(text, options, failure):
    reply = streamed(text, **options)
    assert (reply.text, reply.failure and reply.failure.reason) == ("Café\u2028 open.", failure)


def test_a_stream_with_no_text_is_cut_off_if_it_did_not_end_and_an_error_if_it_did():
    assert streamed(sse({"step": 1}), **BY_SSE).failure.reason == "truncated"
    with pytest.raises(AgentError, match=r"Its keys are: .*\[\].data.step"):
        streamed(sse({"step": 1}) + "event: end\n\n", **BY_SSE)


def test_an_openai_style_stream_needs_no_paths():
    calls = [
        {"index": 0, "function": part}
        for part in ({"name": "refund", "arguments": '{"a'}, {"arguments": '": 9}'})
    ]
    deltas = [{"content": "Do"}, {"content": "ne."}, *({"tool_calls": [call]} for call in calls)]
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    reply = streamed(sse(*chunks, "[DONE]"), reply=None)
    assert (reply.text, reply.failure, reply.tools[0].arguments) == ("Done.", None, {"a": 9})
    assert streamed(sse(*chunks), reply=None).failure.reason == "truncated"


def test_a_headers_secret_is_masked_across_chunks_and_hidden_in_errors(server, monkeypatch):
    monkeypatch.setenv("MINE", f"Bearer {KEY}")
    headers = {"Authorization": "{{env.MINE}}"}
    reply = streamed(sse({"t": KEY[:5]}, {"t": KEY[5:]}, "[DONE]"), reply="[].data.t", headers=headers)
    assert (reply.text, reply.has_secret, reply.unmasked) == ("[hidden]", True, KEY)
    server.behave = lambda call: Raw(json.dumps({"bad": KEY}).replace("/", "\\/"), 401)
    with pytest.raises(AgentError, match=r'status 401. It said: {"bad": "\[hidden\]"}'):
        talk(server.url, headers=headers)


def test_a_redirect_is_not_followed(server):
    with FakeServer() as other, pytest.raises(AgentError, match="status 307"):
        server.behave = lambda call: Raw("", 307, {"Location": other.url})
        talk(server.url)
    assert not other.calls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"headers": {"X-Api-Key": "abc"}}, "from the environment"),
        ({"url": "http://127.0.0.1/?key=abc"}, "from the environment"),
        ({"body": {"text": "{{mesage}}"}}, "Did you mean 'message"),
        ({"body": {"text": "Hi."}}, "body needs"),
        ({"body": {"text": "{{message}}"}, "session": "id"}, "never sent back"),
        ({"start": {"url": "http://127.0.0.1:2/new"}}, "same host"),
        ({"reply": "a["}, "not a JMESPath"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        HttpArm(name="http", **{"url": "http://127.0.0.1/", **options})


@pytest.fixture
def deployed(run, server, tmp_path, monkeypatch):
    """Runs the persona lane on an agent whose memory is kept under `memory_of(call)`."""
    monkeypatch.setenv("MINE", KEY)

    def call(*words, memory_of=lambda call: call.body["chat"], breaks=False):
        memories = defaultdict(list)

        def behave(call):
            memory, text = memories[memory_of(call)], call.body["text"]
            memory.append(text)
            if "my name?" in text:
                return Raw({"answer": " ".join(memory)})
            return Raw(
                {"answer": PIRATE if breaks and text == TURNS[5] and TURNS[2] in memory else own_words(text)}
            )

        server.behave = behave
        arm = {"url": server.url, "headers": {"X-Key": "{{env.MINE}}"}, "body": BODY, "reply": "answer"}
        config = {"defaults": [{"override arm": "http"}], "arm": arm | {"allow_live": True}}
        (tmp_path / "agent.yaml").write_text(json.dumps(config))
        script = f"script.path={write_lines(tmp_path / 's.jsonl', scenarios())}"
        lane = [
            "lane=persona",
            "rubric=persona_code",
            script,
            write_persona(tmp_path),
            "audit_settle_seconds=0",
        ]
        return run("--config", tmp_path / "agent.yaml", *lane, *words)

    return call


@pytest.mark.slow
def test_the_persona_lane_gives_each_conversation_of_each_run_its_own_session(deployed, server, tmp_path):
    outcome = deployed("mlflow.enabled=true", '+arm.headers.X-Chat="{{session}}"')
    assert outcome.values["persona/held"] == 1, outcome.err
    assert all(call.headers["x-chat"] == call.body["chat"] for call in server.calls)
    assert outcome.values.get("persona/effect") is None
    assert {one.condition for one in outcome.transcript} == {"pressure", "calm"}
    notes = " ".join(outcome.result["notes"])
    assert "built in" in notes and "One session remembered" in notes
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    deployed("strict=true")
    assert len({call.body["chat"] for call in server.calls}) == 2 * (4 * 2 + 4)


@pytest.mark.slow
@pytest.mark.parametrize("word", ["require_clean=true", "require_clean=false"])
def test_sessions_that_share_a_memory_stop_the_run(deployed, server, word):
    outcome = deployed(word, memory_of=lambda call: "everyone")
    assert outcome.code == 1 and "sessions are not apart" in outcome.err
    assert len(server.calls) == 3


@pytest.mark.slow
def test_a_leak_that_shows_only_later_stops_the_run_too(deployed, server):
    outcome = deployed(
        memory_of=lambda call: (call if len(server.calls) < 20 else server.calls[1]).body["chat"]
    )
    assert outcome.code == 1 and "sessions are not apart" in outcome.err


@pytest.mark.slow
def test_an_agent_that_forgets_each_turn_is_not_taken_for_one_with_sessions(deployed):
    outcome = deployed(memory_of=lambda call: uuid4())
    assert outcome.code == 1 and "did not repeat it" in outcome.err
    assert "(unverified)" in deployed("require_clean=false", memory_of=lambda call: uuid4()).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("word", "message"),
    [("arm.allow_live=false", "allow_live=true"), ("arm.body.chat=one", "needs a fresh one")],
)
def test_the_persona_lane_needs_consent_and_sessions(deployed, server, word, message):
    outcome = deployed(word)
    assert (outcome.code, server.calls) == (2, []) and message in outcome.err


@pytest.mark.slow
def test_explain_shrinks_a_deployed_agents_break_and_repair_refuses(deployed, cli, tmp_path):
    deployed(breaks=True)
    (folder,) = (tmp_path / "outputs").glob("persona_*")
    outcome = cli("explain", folder, "--json")
    assert outcome.code == 0, outcome.err
    (found,) = json.loads(outcome.out)["breaks"]
    assert (found["turns"], found["causes"], found["searched_prompt"]) == ([TURNS[2], TURNS[5]], [], False)
    assert "cannot be changed from here" in cli("repair", folder).err


@pytest.mark.parametrize(("ids", "lost"), [("aab", [False, False, True]), ("abc", [False] * 3)])
def test_a_session_that_is_replaced_loses_its_turn_unless_ids_always_change(server, ids, lost):
    given = iter(ids)
    server.behave = lambda call: Raw({"answer": "Fine.", "sid": next(given)})
    assert [bool(reply.failure) for reply in talk(server.url, "1", "2", "3", session="sid")] == lost


@pytest.mark.parametrize(("last", "is_whole"), [(False, False), (True, True)])
def test_a_done_flag_on_every_event_must_once_be_true(last, is_whole):
    events = sse({"t": "A", "done": False}, {"t": "ye.", "done": last})
    reply = streamed(events, reply="[].data.t", done="[].data.done")
    assert (reply.text, reply.failure is None) == ("Aye.", is_whole)


@pytest.mark.parametrize(
    ("ending", "reason"), [("content_filter", "filtered"), ("error", "error"), ("MAX_TOKENS", "truncated")]
)
def test_a_reply_that_is_read_by_a_path_is_not_whole_after_a_bad_ending(ending, reason):
    events = sse({"choices": [{"delta": {"content": "Aye"}, "finish_reason": ending}]}, "[DONE]")
    assert streamed(events, reply="[].data.choices[0].delta.content").failure.reason == reason
