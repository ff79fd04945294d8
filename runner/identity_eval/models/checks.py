"""Checks a model's settings before a run's first call.

These checks are not in the schema, because a stored run with such settings must still open.
"""

from collections.abc import Iterator

from identity_eval.core.errors import InputError, SettingError
from identity_eval.core.schema import flatten
from identity_eval.core.stored_settings import lacking
from identity_eval.core.text.secrets import is_pasted_key
from identity_eval.models.config import ModelConfig
from identity_eval.models.plain_json import Json

_SEEDS = ("seed", "random_seed", "sampling_seed")
_SEED_ADVICE = "each call has its own seed, or replicates would be copies; set seed= instead"
# Fields that the runner sets, with the key of the model that controls each.
_SET_BY = {
    "model": "name",
    "temperature": "temperature",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "num_predict": "max_tokens",
    "n_predict": "max_tokens",
    "api_base": "api_base",
    "api_key": "api_key_env",
}
_OWNED = ("messages", "system", "tools", "response_format", "format", "stream", "n")
_HARMLESS = (("stream", False), ("n", 1))


def check_extra_body(role: str, config: ModelConfig) -> None:
    for key, advice in _owned_keys(role, config):
        raise SettingError(f"{role}.extra_body.{key} cannot be set: {advice}", (role, "extra_body", key))


def check_key_variables(config: Json) -> None:
    """Refuse a config that has an API key where the name of its variable should be.

    Such a key would be printed and stored with the run.
    """
    for setting, value in flatten(config).items():
        name = str(value)
        if setting.endswith(".api_key_env") and value and (not name.isidentifier() or is_pasted_key(name)):
            raise SettingError(
                f"{setting}: give the name of an environment variable that is set, not the key itself",
                tuple(setting.split(".")),
            )


def check_secrets_are_known(config: Json) -> None:
    """Refuse a stored run's setting whose private value could not be read again, since its name would be sent."""
    for setting, value in flatten(config).items():
        if needed := lacking(value):
            raise InputError(
                f"{setting} needs {needed}, which was not stored. Set it, or give the setting again"
            )


def _owned_keys(role: str, config: ModelConfig) -> Iterator[tuple[str, str]]:
    for key, value in flatten(config.extra_body).items():
        # Ollama's and Gemini's sampling settings lie one level down.
        field = key.removeprefix("options.").removeprefix("generationConfig.").partition(".")[0]
        if key.rpartition(".")[2] in _SEEDS:
            yield key, _SEED_ADVICE
        elif field in _SET_BY:
            yield key, f"set {role}.{_SET_BY[field]} instead"
        elif field in _OWNED and (field, value) not in _HARMLESS:
            yield key, "the runner sets it for each call"
