"""Embeds texts as unit vectors, with all-MiniLM-L6-v2 on this machine or any litellm embedding model."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from identity_eval.core.errors import CellError
from identity_eval.core.paths import model_cache
from identity_eval.core.tasks import in_daemon_thread
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Model

Vector = NDArray[np.float32]

MINILM = ModelConfig(provider="embedded", name="Xenova/all-MiniLM-L6-v2")

_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_MOST_TOKENS = 256


async def embed(model: Model, config: ModelConfig, texts: Sequence[str]) -> list[Vector]:
    """Return a unit vector for each text.

    Every embedding model except the local one is called through `model`, so that it uses the cache and the
    budget.
    """
    if not texts:
        return []
    if (config.provider, config.name) == (MINILM.provider, MINILM.name):
        folder = model_cache().absolute() / "all-MiniLM-L6-v2"
        if not all((folder / name).exists() for name in _FILES):
            await in_daemon_thread(lambda: _download(folder))
        # One text at a time: quantisation is scaled over a batch, so company would change a vector.
        return list(map(_encoder(folder), texts))
    completion = await model.embed(config, list(texts))
    if completion.failure:
        raise CellError(f"The embedding model {config.label} failed ({completion.failure}).")
    return [_unit(np.asarray(vector, dtype=np.float32)) for vector in completion.vectors]


@cache
def _encoder(folder: Path) -> Callable[[str], Vector]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # The cores belong to the language model.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        tokenizer = Tokenizer.from_file(str(folder / _FILES[0]))
        session = onnxruntime.InferenceSession(str(folder / _FILES[1]), options, ["CPUExecutionProvider"])
    # Neither library has an exception type of its own for a damaged file.
    except Exception as error:
        raise CellError(f"Cannot load {MINILM.name}: {error}. Delete {folder} to fetch it again.") from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)

    @lru_cache(maxsize=1024)
    def encode(text: str) -> Vector:
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return _unit(session.run(None, inputs)[0][0].mean(axis=0))

    return encode


def _unit(vector: Vector) -> Vector:
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)


def _download(folder: Path) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from filelock import FileLock
    from huggingface_hub import hf_hub_download

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            for name in _FILES:
                if not (folder / name).exists():
                    print(f"Fetching {name} of {MINILM.name}. This happens once.", file=sys.stderr)
                    hf_hub_download(MINILM.name, name, local_dir=folder)
    # The hub client's failures share no base class.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CellError(
            f"Cannot download {MINILM.name} from the Hugging Face hub to {folder}: {reason}\n"
            "Check the connection, or choose another model with arm.embedding.name."
        ) from error
