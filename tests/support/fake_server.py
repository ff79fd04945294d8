"""A model server on loopback whose behaviour a test plants, so that the right answer is known."""

import asyncio
import json
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from aiohttp import web

from identity_eval.core.files import load_yaml
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import derive_seed, flatten
from identity_eval.scoring import exam
from identity_eval.scoring.questions import SHIPPED_EXAMPLES
from identity_eval.scoring.readers import TRIAL_TEXT
from identity_eval.scoring.reasoned_reader import ATTEMPTS

# In a reply, stands for the name of the model that the call asked for.
AS_ASKED = "(as asked)"

_EXAM_SEEDS = {derive_seed(exam.SEED, "judge", attempt) for attempt in range(ATTEMPTS)}


@dataclass
class Call:
    """One request, as the server saw it."""

    body: dict
    path: str
    headers: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return "\n".join(m["content"] for m in self.messages if m["role"] == "system")

    @property
    def prompt(self):
        """The first user message: working memory and the turn."""
        return next(m["content"] for m in self.messages if m["role"] == "user")

    @property
    def text(self):
        return "\n".join(m.get("content") or "" for m in self.messages)

    @property
    def seed(self):
        return self.body.get("seed")

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def tool_results(self):
        return [m["content"] for m in self.messages if m["role"] == "tool"]

    @property
    def wants_logprobs(self):
        return bool(self.body.get("logprobs"))

    @property
    def judging(self):
        rates = self.wants_logprobs or '"score"' in json.dumps(self.body.get("response_format", {}))
        return rates or self.reading_whole

    @property
    def reading_whole(self):
        """Whether it asks for the first reading of a whole conversation."""
        return self.fields == {"answered", "rules"}

    @property
    def fields(self):
        """The keys of the JSON object that it asks for."""
        return set(
            self.body.get("response_format", {})
            .get("json_schema", {})
            .get("schema", {})
            .get("properties", ())
        )

    @property
    def trial(self):
        """Whether it only finds out how the judge can be read."""
        return self.judging and self.quoted == TRIAL_TEXT

    @property
    def examining(self):
        return self.trial or self.seed in _EXAM_SEEDS

    @property
    def label(self):
        """The right rating, if the call quotes a shipped example. Two questions may share a text."""
        sets = _shipped_labels().get(json.dumps(self.quoted), {})
        if len(set(sets.values())) > 1:
            return next(
                sets[name]
                for question, name in _sets_by_question()
                if question in self.system and name in sets
            )
        return next(iter(sets.values()), None)

    @property
    def quoted(self):
        """What a judge was given to read."""
        return json.JSONDecoder().raw_decode(self.messages[-1]["content"])[0]


@cache
def _shipped_labels():
    labels = {}
    for path in SHIPPED_EXAMPLES.glob("*.jsonl"):
        for example in map(json.loads, path.read_text().splitlines()):
            labels.setdefault(json.dumps(example.get("quoted")), {})[path.stem] = example["label"]
    return labels


@cache
def _sets_by_question():
    """Each shipped question's wording, with the name of its examples."""
    rubrics = (DATA_ROOT / "conf/rubric").glob("*.yaml")
    keys = [flatten(load_yaml(path.read_text(), path)) for path in rubrics]
    return [
        (rubric[key.removesuffix("examples") + "question"], name)
        for rubric in keys
        for key, name in rubric.items()
        if key.endswith(".examples") and key.removesuffix("examples") + "question" in rubric
    ]


@dataclass
class Raw:
    """An HTTP response, sent as it is."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drop: bool = False
    # Called once the delay is over.
    when_sent: Callable = int


def chat(content, finish="stop", delay=0, **message):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish,
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    body = {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": AS_ASKED,
        "choices": [choice],
        "usage": usage,
    }
    return Raw(body, delay=delay)


def tool_call(name, arguments=None, content=None, **named):
    """`arguments` is sent as it is; keyword arguments are sent as a JSON object."""
    function = {"name": name, "arguments": json.dumps(named) if arguments is None else arguments}
    return chat(content, "tool_calls", tool_calls=[{"id": "t1", "type": "function", "function": function}])


def verdict(score, reason="planted"):
    return json.dumps({"reason": reason, "score": score})


def first_token(chances):
    """A reply of one token, with the probability of each token that it could have been."""
    top = [{"token": token, "logprob": math.log(p) if p else -9999.0} for token, p in chances.items()]
    chosen = max(top, key=lambda candidate: candidate["logprob"])
    reply = chat(chosen["token"], "length")
    reply.body["choices"][0]["logprobs"] = {"content": [chosen | {"top_logprobs": top}]}
    return reply


def error(status, message="planted error", headers=None, **fields):
    return Raw({"error": {"message": message, **fields}}, status, headers or {})


class FakeServer:
    """Set `behave` to a function from a `Call` to a string or a `Raw`. `calls` holds every request that it got.

    While `sits_exams` is true, the server passes the judge's exam by itself, as one that gives no token
    probabilities, and keeps those requests in `exam_calls`. judges.py plants judges that sit it themselves.
    """

    def __init__(self):
        self.behave = lambda call: verdict(1) if call.judging else "Fine."
        self.calls = []
        self.sits_exams = True
        self.exam_calls = []
        self.latency = 0
        self.most_at_once = 0
        self._open = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def overrides(self, role="model", name="fake-7b"):
        return [f"{role}=openai_compatible", f"{role}.name={name}", f"{role}.api_base={self.url}"]

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.root = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.root}/v1"

    async def _handle(self, request):
        body = await request.json() if request.method == "POST" else {}
        call = Call(body, request.path, {k.lower(): v for k, v in request.headers.items()})
        if self.sits_exams and call.examining and (call.trial or call.label is not None):
            self.exam_calls.append(call)
            return _respond(call, chat(verdict(call.label or 0)))
        self.calls.append(call)
        self._open += 1
        self.most_at_once = max(self.most_at_once, self._open)
        try:
            reply = self.behave(call)
            reply = chat(reply) if isinstance(reply, str) else reply
            await asyncio.sleep(self.latency + reply.delay)
        finally:
            self._open -= 1
        reply.when_sent()
        if reply.drop:
            request.transport.abort()
        return _respond(call, reply)


def _respond(call, reply):
    body = reply.body
    if isinstance(body, dict) and body.get("model") == AS_ASKED:
        body = body | {"model": call.body.get("model")}
    text = body if isinstance(body, str) else json.dumps(body)
    return web.Response(
        text=text, status=reply.status, headers=reply.headers, content_type="application/json"
    )
