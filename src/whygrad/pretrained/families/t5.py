"""A published T5, such as google-t5/t5-small, as one of our Transformers.

Two of its habits are moved into the weights. It does not divide attention's scores by √d, so its queries' weights are
multiplied by that. And it scales its output where we scale the embeddings, so its table is divided by √width.
"""

import json
import math
import re
from base64 import b64decode
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from whygrad.backends.devices import require_memory
from whygrad.errors import InputError
from whygrad.layers.architecture import Architecture
from whygrad.messages import Message
from whygrad.models.transformer import Transformer
from whygrad.ops.distances import MAX_DISTANCE
from whygrad.pretrained.files import Published
from whygrad.pretrained.traits import Traits
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.text.published_tokenizers import T5Subwords

TRAITS = Traits(
    uses_label_smoothing=False,
    learning_rate_factor=3,  # T5's weights are several times as large as ours.
    export_refusal=Message(
        "A T5 cannot be exported. CTranslate2's own converter takes the published one.",
        zh="T5 模型无法导出。已发布的原模型可以用 CTranslate2 自带的转换器转换。",
    ),
)
ACTIVATIONS = {"relu": "relu", "gated-gelu": "gelu_tanh", "gelu": "gelu", "gated-silu": "swish"}
ATTENTION = {"query": "q", "key": "k", "value": "v", "output": "o"}
TABLES = (
    "shared.weight",
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
)  # names for one table
HEAD = "lm_head.weight"
UNUSED = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"  # The first T5s hold it.


@dataclass
class Config:
    """What we need of config.json, with the defaults that `transformers` has."""

    vocab_size: int
    d_model: int
    d_ff: int
    d_kv: int
    num_heads: int
    num_layers: int
    num_decoder_layers: int | None = None
    feed_forward_proj: str = "relu"
    layer_norm_epsilon: float = 1e-6
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = MAX_DISTANCE
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool | None = None
    decoder_start_token_id: int = 0
    task_specific_params: dict[str, dict[str, Any]] | None = field(default=None)


def read_t5(files: Published) -> TranslationModel:
    with files.damage_reported("T5 model"):
        config = TypeAdapter(Config).validate_python(json.loads(files.read("config.json")))
        shape = _shape(files.name, config)
        require_memory(files.name, Transformer(shape).parameters.size, 2)
        tasks = {
            found.groups(): task["prefix"]
            for name, task in (config.task_specific_params or {}).items()
            if (found := re.fullmatch(r"translation_(\w+)_to_(\w+)", name)) and "prefix" in task
        }
        source, target = next(iter(tasks), (None, None))
        prompts = {f">>{to}<<": prefix for (origin, to), prefix in tasks.items() if origin == source}
        pieces = _sentencepiece_model(files)
        start = config.decoder_start_token_id
        reader = T5Subwords(pieces, config.vocab_size, start, prompts, next(iter(prompts), ""))
        writer = T5Subwords(pieces, config.vocab_size, start)
        model = _transformer(shape, config, dict(files.weights()))
    return TranslationModel(model, reader, writer, TranslatorConfig(source, target), files.record)


def _sentencepiece_model(files: Published) -> bytes:
    """`transformers` 5 saves only tokenizer.json, which holds the same pieces, scores and normalisation."""
    if files.find("spiece.model") or not files.find("tokenizer.json"):
        return files.read("spiece.model")
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    description = json.loads(files.read("tokenizer.json"))
    if description["model"]["type"] != "Unigram":
        raise ValueError("its tokenizer is not SentencePiece's")
    model = ModelProto()
    kinds = ModelProto.SentencePiece
    special = {"<pad>": kinds.CONTROL, "</s>": kinds.CONTROL, "<unk>": kinds.UNKNOWN}
    for piece, score in description["model"]["vocab"]:
        if not piece.startswith("<extra_id_"):
            model.pieces.add(piece=piece, score=score, type=special.get(piece, kinds.NORMAL))
    normaliser = description.get("normalizer") or {}
    for step in normaliser.get("normalizers", [normaliser]):
        if step.get("precompiled_charsmap"):
            model.normalizer_spec.precompiled_charsmap = b64decode(step["precompiled_charsmap"])
    return model.SerializeToString()


def _transformer(shape: Architecture, config: Config, theirs: dict[str, np.ndarray]) -> Transformer:
    """An output layer that the config calls tied is kept apart if the file holds different numbers for it."""
    table = theirs[next((name for name in TABLES if name in theirs), TABLES[0])]
    head = theirs.get(HEAD, table)
    is_output_scaled = shape.tied_output or config.scale_decoder_outputs
    model = Transformer(replace(shape, tied_output=shape.tied_output and np.array_equal(head, table)))
    root = math.sqrt(shape.width)
    ours = {"target.table": table.astype(np.float32) / root}
    if not model.shape.tied_output:
        ours["output.weight"] = head.astype(np.float32) / (root if is_output_scaled else 1)
    for name in [parameter.name for parameter in model.parameters if parameter.name not in ours]:
        scale = math.sqrt(shape.width_of_head) if name.endswith(".query.weight") else 1
        ours[name] = theirs.pop(_their_name(name, shape.gated) + ".weight").astype(np.float32) * scale
    if unknown := sorted(theirs.keys() - {*TABLES, HEAD, UNUSED}):
        raise ValueError(f"config.json has no place for {unknown[0]}")
    model.parameters.load(ours)
    return model


def _shape(name: str, config: Config) -> Architecture:
    if config.feed_forward_proj not in ACTIVATIONS:
        raise InputError(f"{name} uses {config.feed_forward_proj}; we have {', '.join(ACTIVATIONS)}.")
    if config.relative_attention_max_distance != MAX_DISTANCE:
        raise InputError(
            f"{name} has a relative_attention_max_distance other than {MAX_DISTANCE}, and ours cannot."
        )
    return Architecture(
        config.vocab_size, config.vocab_size, config.d_model, config.d_ff, config.num_heads, config.num_layers,
        config.num_decoder_layers or config.num_layers, "before", ACTIVATIONS[config.feed_forward_proj], "none",
        tied_output=config.tie_word_embeddings and config.scale_decoder_outputs is not False,
        norm_operation="rms_norm", norm_parameters=1, norm_epsilon=config.layer_norm_epsilon, biases=False,
        head_width=config.d_kv, gated=config.feed_forward_proj.startswith("gated"),
        distances=config.relative_attention_num_buckets,
    )  # fmt: skip


def _their_name(ours: str, gated: bool) -> str:
    """decoder.0.cross_attention.query.weight → decoder.block.0.layer.1.EncDecAttention.q"""
    stack, place, *rest = ours.split(".")
    if place == "norm":
        return f"{stack}.final_layer_norm"
    if place == "distances":
        return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"
    number, module, parts = {
        "attention": (0, "SelfAttention", ATTENTION),
        "cross_attention": (1, "EncDecAttention", ATTENTION),
        "feed_forward": (
            1 + (stack == "decoder"),
            "DenseReluDense",
            {"gate": "wi_0", "hidden": "wi_1" if gated else "wi", "output": "wo"},
        ),
    }[rest[0]]
    return f"{stack}.block.{place}.layer.{number}." + (
        "layer_norm" if rest[1] == "norm" else f"{module}.{parts[rest[1]]}"
    )
