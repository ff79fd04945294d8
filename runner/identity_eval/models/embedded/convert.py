"""Turn a SmolLM checkpoint (bfloat16 safetensors) into a 4-bit GGUF file, with no torch."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from identity_eval.models.embedded.checkpoints import Family

# Rows quantised at a time, so that memory does not grow with the model. A multiple of every head size.
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class _Tensor:
    file: Path
    offset: int
    shape: list[int]


def convert(checkpoint: Path, target: Path, family: Family) -> None:
    """Convert a checkpoint to a GGUF file. Raise `RECIPE` in weights.py whenever the output changes."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, family.architecture)
    _describe_architecture(writer, config)
    _describe_tokenizer(writer, checkpoint, config, family)

    tensors: dict[str, _Tensor] = {}
    for filename in family.weight_files:
        tensors |= _read_index(checkpoint / filename)
    # Both families name their tensors as Llama does.
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors.items():
        storage = _storage(name, tensor.shape)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, storage))
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor_info(gguf_name, tensor.shape, np.dtype(np.float32), size, raw_dtype=storage)

    head_size = config["hidden_size"] // config["num_attention_heads"]
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor in tqdm(tensors.items(), "Converting the model", leave=False, disable=None):
            blocks = _read_blocks(tensor)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                blocks = (_interleave(block, head_size) for block in blocks)
            writer.write_tensor_data(
                np.concatenate([gguf.quantize(b, _storage(name, tensor.shape)) for b in blocks])
            )
    finally:
        writer.close()


def _storage(name: str, shape: list[int]) -> Any:
    if len(shape) == 1:
        return gguf.GGMLQuantizationType.F32
    # The embeddings double as the output layer, where four bits cost the most accuracy.
    return gguf.GGMLQuantizationType.Q8_0 if "embed_tokens" in name else gguf.GGMLQuantizationType.Q4_0


def _read_index(source: Path) -> dict[str, _Tensor]:
    """Read each tensor's position in the file and its shape.

    The safetensors library is not used, because it needs torch for bfloat16.
    """
    with source.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    index.pop("__metadata__", None)
    if any(entry["dtype"] != "BF16" for entry in index.values()):
        raise ValueError("its weights are not bfloat16")
    return {
        name: _Tensor(source, start + entry["data_offsets"][0], entry["shape"])
        for name, entry in index.items()
    }


def _read_blocks(tensor: _Tensor) -> Iterator[NDArray[np.float32]]:
    rows, width = math.prod(tensor.shape[:-1]), tensor.shape[-1]
    for first in range(0, rows, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, rows - first)
        halves = np.fromfile(tensor.file, "<u2", count * width, offset=tensor.offset + 2 * first * width)
        # A bfloat16 is the upper half of a float32.
        yield (halves.astype(np.uint32) << 16).view(np.float32).reshape(count, width)


def _interleave(rows: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Reorder rows for llama.cpp, which rotates neighbouring pairs within a head.

    The checkpoint pairs the two halves of a head instead.
    """
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _describe_architecture(writer: Any, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: Any, checkpoint: Path, config: dict[str, Any], family: Family) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    types = {
        token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in added
    }
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    settings = json.loads((checkpoint / "tokenizer_config.json").read_bytes())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(family.chat_template or settings["chat_template"])
