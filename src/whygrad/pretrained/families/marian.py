"""An OPUS-MT model, in the layout in which Hugging Face publishes it, as one of our Transformers."""

import json
import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from whygrad.backends.devices import require_memory
from whygrad.errors import InputError
from whygrad.layers.architecture import Architecture
from whygrad.models.transformer import Transformer
from whygrad.pretrained.files import Published
from whygrad.pretrained.traits import Traits
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.text.languages import language_code
from whygrad.text.published_tokenizers import MarianSubwords

TRAITS = Traits()
ACTIVATIONS: dict[str, Any] = {"relu": "relu", "gelu": "gelu", "swish": "swish", "silu": "swish"}
SHARED = "model.shared.weight"
ENCODER = "model.encoder.embed_tokens.weight"
DECODER = "model.decoder.embed_tokens.weight"
OUTPUT = "lm_head.weight"
# Some models of these series were published with a wrong output table, which makes them write nonsense:
# https://github.com/huggingface/transformers/issues/26216. They were trained with the shared table there.
BAD_OUTPUT_TABLES = re.compile("opus-mt-tc-|opus-tatoeba-")
# Our name for each part of a layer, and theirs.
LAYER_PARTS = {
    "feed_forward.hidden": "fc1",
    "feed_forward.output": "fc2",
    "feed_forward.norm": "final_layer_norm",
    **{
        f"{attention}.{part}": their_attention + their_part
        for attention, their_attention in (("attention", "self_attn"), ("cross_attention", "encoder_attn"))
        for part, their_part in (
            ("query", ".q_proj"), ("key", ".k_proj"), ("value", ".v_proj"), ("output", ".out_proj"),
            ("norm", "_layer_norm"),
        )
    },
}  # fmt: skip


@dataclass
class Config:
    """What we need of config.json, with the defaults that `transformers` has."""

    d_model: int
    encoder_layers: int
    decoder_layers: int
    encoder_ffn_dim: int
    decoder_ffn_dim: int
    encoder_attention_heads: int
    decoder_attention_heads: int
    decoder_start_token_id: int
    activation_function: str = "gelu"
    scale_embedding: bool = False
    share_encoder_decoder_embeddings: bool = True
    tie_word_embeddings: bool = True


def read_marian(files: Published) -> TranslationModel:
    """Whatever can be refused is refused before the weights are fetched."""
    with files.damage_reported("OPUS-MT model"):
        stored = json.loads(files.read("config.json"))
        config = _config(files.name, stored)
        about = files.settings("tokenizer_config.json")
        target_list = "target_vocab.json" if about.get("separate_vocabs") else "vocab.json"
        source = _tokenizer(files, "source.spm", "vocab.json", config)
        target = _tokenizer(files, "target.spm", target_list, config)
        shape = _shape(config, len(source), len(target))
        require_memory(files.name, Transformer(shape).parameters.size, 2)

        theirs = dict(files.weights())
        names = f"{files.name} {stored.get('_name_or_path')}"
        if config.tie_word_embeddings and BAD_OUTPUT_TABLES.search(names) and SHARED in theirs:
            theirs.pop(OUTPUT, None)
        model = _transformer(shape, config, theirs)
    usage = TranslatorConfig(_language(about, "source"), _language(about, "target"))
    return TranslationModel(model, source, target, usage, files.record)


def _tokenizer(files: Published, model_file: str, list_file: str, config: Config) -> MarianSubwords:
    pieces = _pieces(json.loads(files.read(list_file)))
    return MarianSubwords(files.read(model_file), pieces, config.decoder_start_token_id)


def _config(name: str, stored: dict[str, Any]) -> Config:
    if "add_source_eos" in stored:
        raise InputError(f"{name} holds a model for CTranslate2. Give the folder that it was exported from.")
    if (kind := stored.get("model_type")) != "marian":
        if kind in ("gpt2", "llama"):
            raise InputError(f"{name} is a language model, which is for `whygrad generate`.")
        what = f"a {kind} model" if kind else "neither a whygrad model nor an OPUS-MT or T5 one"
        raise InputError(
            f"{name} is {what}. Of other tools' translators, only OPUS-MT (Marian) and T5 can be opened."
        )
    config = TypeAdapter(Config).validate_python(stored)
    for setting in ("ffn_dim", "attention_heads"):
        if stored[f"encoder_{setting}"] != stored[f"decoder_{setting}"]:
            raise InputError(f"The encoder and decoder of {name} differ in {setting}, and ours cannot.")
    if config.activation_function not in ACTIVATIONS:
        raise InputError(f"{name} uses {config.activation_function}; we have {', '.join(ACTIVATIONS)}.")
    return config


def _pieces(ids: dict[str, int]) -> list[str]:
    pieces = sorted(ids, key=ids.__getitem__)
    if sorted(ids.values()) != list(range(len(ids))):
        raise ValueError("the ids of its vocabulary do not count up from 0")
    return pieces


def _language(about: dict[str, Any], side: str) -> str | None:
    """None for a model that has several on this side."""
    code = language_code(about.get(f"{side}_lang") or "")
    return None if code == "mul" else code


def _shape(config: Config, sources: int, targets: int) -> Architecture:
    return Architecture(
        source_vocabulary=sources,
        target_vocabulary=targets,
        width=config.d_model,
        ffn=config.encoder_ffn_dim,
        heads=config.encoder_attention_heads,
        encoder_layers=config.encoder_layers,
        decoder_layers=config.decoder_layers,
        norm="after",
        activation=ACTIVATIONS[config.activation_function],
        sinusoids="halves",
        shared_embedding=config.tie_word_embeddings and config.share_encoder_decoder_embeddings,
        tied_output=config.tie_word_embeddings and config.scale_embedding,
        frozen_token=config.decoder_start_token_id,
    )


def _transformer(shape: Architecture, config: Config, theirs: dict[str, np.ndarray]) -> Transformer:
    """Tables that the config calls one are kept apart if the file holds different numbers for them."""
    source_table, target_table, output_table = _take_tables(shape, config, theirs)
    shape = replace(
        shape,
        shared_embedding=shape.shared_embedding and np.array_equal(source_table, target_table),
        tied_output=shape.tied_output and np.array_equal(output_table, target_table),
    )
    if not config.scale_embedding:  # We always multiply a token's vector by √width, so that is undone first.
        source_table = source_table.astype(np.float32) / math.sqrt(shape.width)
        target_table = target_table.astype(np.float32) / math.sqrt(shape.width)
    ours = {
        "source.table": source_table,
        "target.table": target_table,
        "output.weight": output_table,
        "output.bias": theirs.pop("final_logits_bias", np.zeros(shape.target_vocabulary)).ravel(),
    }
    model = Transformer(shape)
    names = [parameter.name for parameter in model.parameters]
    model.parameters.load(
        {name: ours[name] if name in ours else theirs.pop(_their_name(name)) for name in names}
    )
    if theirs:
        raise ValueError(f"config.json has no place for {next(iter(theirs))}")
    return model


def _take_tables(
    shape: Architecture, config: Config, theirs: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take out the source's, the target's and the output's table. One that has several uses may be saved once."""
    tables = {name: theirs.pop(name) for name in (SHARED, ENCODER, DECODER, OUTPUT) if name in theirs}
    aliases = [SHARED]
    if shape.shared_embedding:
        aliases.append(ENCODER)
    if config.tie_word_embeddings:
        aliases.append(OUTPUT)

    def first_of(*names: str) -> np.ndarray:
        return tables[next((name for name in names if name in tables), names[0])]

    return first_of(ENCODER, *aliases), first_of(DECODER, *aliases), first_of(OUTPUT, DECODER, *aliases)


def _their_name(ours: str) -> str:
    """encoder.0.attention.query.bias → model.encoder.layers.0.self_attn.q_proj.bias"""
    stack, number, sublayer, part, array = ours.split(".")
    return (
        f"model.{stack}.layers.{number}.{LAYER_PARTS[f'{sublayer}.{part}']}.{array.replace('gain', 'weight')}"
    )
