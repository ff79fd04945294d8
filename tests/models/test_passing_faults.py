"""A fault that passes never becomes a lasting result."""

import json
import math

import pytest

from identity_eval.core.errors import CellError
from identity_eval.core.tasks import together
from identity_eval.models import gateway
from identity_eval.models.types import Request
from tests.support.asking import asking
from tests.support.fake_server import chat, error, first_token
from tests.support.judges import knowing, plant
from tests.support.studies import talk

DATA_POLICY = "No endpoints available matching your guardrail restrictions and data policy."
NO_HOST = error(404, "No endpoints found that can handle the requested parameters.")
PER_DAY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject-FreeTier"}]}, {"retryDelay": "0s"}]
PER_MINUTE = [{"violations": [{"quotaId": "GenerateRequestsPerMinutePerProject"}]}, {"retryDelay": "0s"}]
QUOTA = "You exceeded your current quota."
YES = {"Yes": 0.7, "No": 0.3}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(gateway, "FIRST_BACKOFF_SECONDS", 0.0001)


def request(text="Well?", **fields):
    return Request([{"role": "user", "content": text}], seed=0, **fields)


def rating(text="Well?"):
    return request(json.dumps({"answer": text}), first_tokens=20)


def edit(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


@pytest.mark.parametrize("route", ["direct", pytest.param("gemini", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (error(404, DATA_POLICY), "account's settings"),
        (error(429, QUOTA, details=PER_DAY), "quota for the day"),
        (error(429, "Rate limit exceeded: free-models-per-day"), "quota for the day"),
        (error(402, "Insufficient credits"), "quota is spent"),
        (NO_HOST, "request's parameters"),
    ],
)
async def test_what_no_wait_mends_stops_the_model_at_once(ask, server, route, fault, said):
    server.behave = lambda call: fault
    with pytest.raises(CellError, match=said):
        await ask(route)
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "fault",
    [
        error(429, QUOTA, details=PER_MINUTE),
        error(402, "Not enough credits", {"Retry-After": "0"}),
        error(402, "This would exceed your credits given your current in-flight requests."),
        error(503, "The moderation service is down"),
    ],
)
async def test_what_passes_is_retried(ask, server, fault):
    server.behave = lambda call: fault if len(server.calls) == 1 else "Fine."
    assert (await ask()).text == "Fine."


async def test_a_limit_for_the_minute_is_outlasted_without_a_header(ask, server, monkeypatch):
    waits = []
    monkeypatch.setattr(gateway.Endpoint, "pause", lambda _, seconds: waits.append(seconds))
    # Each wait is a ten-thousandth of its real length.
    monkeypatch.setattr(gateway, "FIRST_BACKOFF_SECONDS", 0.5e-4)
    monkeypatch.setattr(gateway, "_LONGEST_BACKOFF_SECONDS", 30e-4)
    server.behave = lambda call: error(429, "Too many requests") if sum(waits) < 60e-4 else "Fine."
    assert (await ask(retries=4)).text == "Fine."


async def test_a_call_waits_its_turn_for_as_long_as_others_get_through(model_for, server):
    def behave(call):
        last_turned_away = call.prompt == "Last." and sum(c.prompt == "Last." for c in server.calls) < 12
        return error(429, "Too many requests") if last_turned_away else "Fine."

    async def others():
        while not done:
            await model.complete(request(str(len(server.calls))))

    async def last():
        try:
            return await model.complete(request("Last."))
        finally:
            done.append(True)

    server.behave, done = behave, []
    async with model_for() as model:
        assert (await together([last(), others()]))[0].text == "Fine."


def test_a_run_whose_quota_ran_out_fails_and_resumes(run, server, tmp_path):
    study = talk(tmp_path, "One.", "Two.", "Three.")
    server.behave = lambda call: error(429, "Resource exhausted") if call.prompt == "Three." else "Fine."
    assert run(*study).code == 1
    server.behave = lambda call: "Mended."
    assert [exchange.text for exchange in run(*study).transcript] == ["Fine.", "Fine.", "Mended."]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (chat(None, "content_filter: PROHIBITED_CONTENT"), "filtered"),
        (error(400, "The input token count (9) exceeds the maximum allowed (8)."), "context_overflow"),
        (error(429, "Request too large on tokens per min (TPM): Limit 8, Requested 9"), "error"),
    ],
)
async def test_what_is_about_one_prompt_costs_one_try(ask, server, reply, reason):
    server.behave = lambda call: reply
    assert ((await ask()).failure.reason, len(server.calls)) == (reason, 1)


@pytest.mark.parametrize(
    ("older", "said"),
    [(False, "Blocked by a guardrail"), (True, "Blocked by a guardrail of your data policy")],
)
def test_a_turn_that_an_accounts_filter_blocked_is_asked_again(run, server, tmp_path, older, said):
    study = talk(tmp_path, "One.", "Two.")
    server.behave = lambda call: error(400, said) if call.prompt == "Two." else "Fine."
    outcome = run(*study)
    assert outcome.transcript[1].failure.reason == "filtered"
    if older:
        edit(outcome.folder / "collection.json", lambda stored: stored["usage"].pop("blocked"))
        edit(outcome.folder / "collection.json", lambda stored: stored.update(format=1))
    server.behave = lambda call: "Mended."
    assert [exchange.text for exchange in run(*study).transcript] == ["Fine.", "Mended."]


async def test_probabilities_that_go_missing_are_retried_and_never_cached(model_for, ask, server):
    server.behave = lambda call: first_token(YES) if len(server.calls) in (1, 3, 6) else "Yes"
    async with model_for() as model:
        got = [await model.complete(rating(text)) for text in "abc"]
    assert [bool(one.first_tokens) for one in got] == [True, True, False]
    assert (got[2].failure.reason, bool((await ask(request=rating("c"))).first_tokens)) == ("error", True)


@pytest.mark.parametrize("reply", ["Yes", NO_HOST, error(404, "Not Found")])
async def test_a_trial_without_probabilities_holds_for_one_command(model_for, ask, server, reply):
    server.behave = lambda call: reply
    async with model_for() as model:
        got = [await model.complete(rating()) for _ in range(2)]
    assert ([(one.first_tokens, one.failure) for one in got], len(server.calls)) == ([((), None)] * 2, 1)
    server.behave = lambda call: error(401)
    assert await ask(request=rating()) == got[0]
    server.behave = lambda call: first_token(YES)
    assert (await ask(request=rating())).first_tokens


async def test_a_router_with_no_host_for_a_schema_gets_it_in_the_prompt(ask, server):
    server.behave = lambda call: NO_HOST if "response_format" in call.body else "{}"
    assert (await ask(request=request(schema={"type": "object"}))).dropped == ("response_format",)


@pytest.mark.parametrize("lost", ["an example", "a reply"])
def test_ratings_that_an_older_release_lost_are_asked_for_again(run, server, tmp_path, lost):
    def as_older(stored):
        scored = stored["scorers"]["asked"]
        stored["format"], scored["described"] = 1, True
        if lost == "an example":
            scored["marks"][0]["unrated"] = 1
        else:
            scored["metrics"]["asked"]["items"][0] |= {
                "value": None,
                "reason": "judge gave no token probabilities",
            }

    plant(server, knowing(), logprobs=True)
    folder = run(*asking(tmp_path)).folder
    edit(folder / "judge.scores.json", as_older)
    for path in folder.parent.glob("cache/v1/*/*.json"):
        edit(path, lambda stored: stored.pop("first_tokens", None))
    server.calls.clear()
    assert run(*asking(tmp_path)).result["metrics"]["asked"]["unscored"] == 0
    assert server.calls and all(call.wants_logprobs for call in server.calls)


def scaled(temperature):
    weights = {token: chance ** (1 / temperature) for token, chance in YES.items()}
    return first_token({token: weight / math.fsum(weights.values()) for token, weight in weights.items()})


async def test_no_temperature_distorts_the_probabilities(ask, server):
    server.behave = lambda call: scaled(call.body["temperature"])
    assert (await ask(request=rating())).first_tokens[0].probability == pytest.approx(0.7)
    await ask()
    assert server.calls[-1].body["temperature"] == 0.3


@pytest.mark.parametrize(("was_sent", "calls"), [(0.3, 4), (1, 1)], ids=["scales", "does not scale"])
async def test_older_ratings_are_kept_unless_the_server_scaled_them(
    model_for, server, tmp_path, was_sent, calls
):
    async def rate():
        async with model_for() as model:
            return [(await model.complete(rating(text))).first_tokens[0].probability for text in "abc"]

    server.behave = lambda call: scaled(was_sent)
    await rate()
    for path in tmp_path.glob("cache/v1/*/*.json"):
        edit(path, lambda stored: stored.pop("unscaled"))
    server.behave = lambda call: scaled(1)
    server.calls.clear()
    assert [*await rate(), *await rate()] == pytest.approx([0.7] * 6)
    assert len(server.calls) == calls
