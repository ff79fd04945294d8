"""Paying less for what calls share."""

import asyncio

import pytest

from identity_eval.agents.builtin.work import take_turn
from identity_eval.models import prefixes
from identity_eval.models.budget import Budget, spent_so_far
from identity_eval.models.types import Request
from tests.support.dialects import anthropic
from tests.support.fake_server import chat, error
from tests.support.prefix_cache import briefly, caching_at_marks, finding_prefixes, long_persona

pytestmark = pytest.mark.slow

LONG = "A fact that the agent was taught. " * 600
PRICE = {"input": 1, "output": 0, "cached": 0.1}


def siblings(model, system=LONG, count=8):
    def asking(number):
        return Request(
            [{"role": "system", "content": system}, {"role": "user", "content": f"{number}?"}], number
        )

    return asyncio.gather(*(model.complete(asking(number)) for number in range(count)))


def misses(completions):
    return sum(not completion.tokens_cached for completion in completions)


@pytest.mark.quick
async def test_the_first_call_goes_ahead_where_a_cached_price_is_set(model_for, server):
    server.behave, server.latency = finding_prefixes(lambda call: "Fine."), 0.05
    async with model_for(price=PRICE) as model:
        assert misses(await siblings(model)) == 1


async def test_calls_wait_only_once_the_server_has_shown_that_it_caches(model_for, server):
    server.behave, server.latency = finding_prefixes(lambda call: "Fine."), 0.5
    async with model_for() as model:
        assert misses(await siblings(model)) == 8
        await siblings(model, count=9)
        assert misses(await siblings(model, f"Other. {LONG}")) == 1


async def test_a_prefix_too_short_to_be_cached_holds_nothing_up(model_for, server):
    server.latency = 0.5
    async with model_for(price=PRICE) as model:
        await siblings(model, "Short.")
    assert server.most_at_once == 8


@pytest.mark.parametrize("first", [error(400), chat("Slowly.", delay=1)])
async def test_siblings_go_on_together_when_the_first_fails_or_is_slow(model_for, server, monkeypatch, first):
    monkeypatch.setattr(prefixes, "LONGEST_HOLD_SECONDS", 0.1)
    server.behave = lambda call: first if len(server.calls) == 1 else chat("Fine.", delay=0.5)
    async with model_for(price=PRICE) as model:
        await siblings(model)
    assert server.most_at_once >= 7 + (first.status == 200)


async def test_claudes_reads_and_writes_are_priced_at_their_own_rates(model_for, server, tmp_path):
    server.behave, server.latency = caching_at_marks(lambda call: "Fine.", shortest=4096), 0.05
    async with model_for("anthropic", Budget(1, tmp_path / "spend.txt")) as model:
        await siblings(model)
    shared = len(LONG) // 4
    cost = (shared * 1.25 + 7 * shared * 0.1 + 8 * 5 * 5) / 1e6
    assert (model.usage.tokens_in, model.usage.tokens_cached) == (8 * shared, 7 * shared)
    assert [model.usage.cost_usd, spent_so_far(tmp_path / "spend.txt")] == pytest.approx([cost, cost])


async def test_what_changes_every_turn_is_left_out_of_claudes_cache(model_for, server):
    server.behave = lambda call: anthropic("Fine.")
    async with model_for("anthropic") as model:
        await take_turn(model, 1, "Be kind.", "Well?", memory="Lately: rain.")
    [call] = server.calls
    blocks = [(block["text"], "cache_control" in block) for block in call.body["system"]]
    assert blocks == [("Be kind.", True), ("\n\nLately: rain.", False)]
    assert "cache_control" not in str(call.messages)


@pytest.mark.parametrize("lane", ["divergence", "persona"])
@pytest.mark.parametrize("preset", ["openai_compatible", "anthropic"])
def test_a_whole_run_has_most_of_its_input_cached(cli, server, monkeypatch, tmp_path, lane, preset):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test-0123456789abcdef")
    caching = caching_at_marks if preset == "anthropic" else finding_prefixes
    server.behave, server.latency = caching(briefly), 0.1
    study = [f"lane={lane}", f"rubric={lane}_code"]
    if (lane, preset) == ("persona", "anthropic"):
        # The shipped persona is so short that each turn's new words are over a fifth of its prompt.
        study += long_persona(tmp_path)
    model = [f"model={preset}", "model.name=claude-sonnet-4-6", f"model.api_base={server.root}"]
    outcome = cli(*study, *model, "mlflow.enabled=false")
    share = outcome.values["usage/cached_share"]
    assert share >= 0.8
    assert f"({share:.0%} cached)" in " ".join(outcome.out.split())


def test_an_estimate_counts_on_the_cache_only_where_the_prefix_is_long_enough(run, server, tmp_path):
    def estimate(*words):
        return run(*study, "dry_run=true", *words).out

    study = ["lane=persona", "rubric=persona_code", "model.price.input=10", "model.price.output=0"]
    assert "prefix cache" not in estimate("model.price.cached=1")
    study += long_persona(tmp_path)
    plain, cached = (
        float(text.split("$")[-1].split()[0]) for text in (estimate(), estimate("model.price.cached=1"))
    )
    server.behave = finding_prefixes(briefly)
    paid = run(*study, "model.price.cached=1").values["usage/cost_usd"]
    assert paid < cached < plain / 3
