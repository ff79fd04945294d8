from contextlib import asynccontextmanager

import pytest

from identity_eval.models.cache import Cache
from identity_eval.models.config import ModelConfig
from identity_eval.models.gateway import Gateway
from identity_eval.models.types import Request

_NAMES = {
    "direct": ("openai_compatible", "fake-7b"),
    "openai": ("openai", "gpt-5.4-mini"),
    "anthropic": ("anthropic", "claude-haiku-4-5"),
    "ollama": ("ollama", "llama3.2"),
    "gemini": ("openai", "gemini/gemini-3-flash-preview"),
}


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def config_for(server, monkeypatch):
    """A model on the fake server, by the name of its route."""
    monkeypatch.setenv("TEST_KEY", "sk-test-0123456789abcdef")

    def config(route="direct", **settings):
        provider, name = _NAMES[route]
        api_base = server.url if route in ("direct", "openai") else server.root
        usual = {"provider": provider, "name": name, "api_base": api_base, "api_key_env": "TEST_KEY"}
        return ModelConfig(**usual | {"retries": 1} | settings)

    return config


@pytest.fixture
def model_for(cache, config_for):
    """Opens a gateway, as one command does, and gives a model behind it."""

    @asynccontextmanager
    async def model(route="direct", budget=None, **settings):
        async with Gateway(cache, 16, budget) as gateway:
            yield gateway.model(config_for(route, **settings))

    return model


@pytest.fixture
def ask(model_for):
    """One call, by one command."""

    async def call(route="direct", request=None, **settings):
        async with model_for(route, **settings) as model:
            return await model.complete(request or Request([{"role": "user", "content": "Well?"}], seed=1))

    return call
