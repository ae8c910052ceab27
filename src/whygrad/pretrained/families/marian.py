"""This module converts a Marian model, which Helsinki-NLP publishes as OPUS-MT, into whygrad's own translator.

Marian is the original Transformer, with each norm after its sub-layer, so its layers' weights need only new names.

A *table* is a weight with a row for each token: an embedding or the output layer. Tables may be *tied*, so that one
array serves as several, and the file then holds it under any of their names.
"""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from whygrad.errors import InputError
from whygrad.layers.architecture import Architecture
from whygrad.messages import Message
from whygrad.pretrained.files import PublishedFiles
from whygrad.pretrained.reader import Weights
from whygrad.pretrained.traits import Traits
from whygrad.pretrained.translator_reader import TokenizerPair, TranslatorReader, first_present
from whygrad.text.languages import language_code
from whygrad.text.published_tokenizers import MarianSubwords

# From an activation's name in config.json to ours.
ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "swish": "swish", "silu": "swish"}

SHARED_TABLE = "model.shared.weight"
ENCODER_TABLE = "model.encoder.embed_tokens.weight"
DECODER_TABLE = "model.decoder.embed_tokens.weight"
OUTPUT_TABLE = "lm_head.weight"
OUTPUT_BIAS = "final_logits_bias"
# Some models of these series were published with a wrong output table, which makes them write nonsense:
# https://github.com/huggingface/transformers/issues/26216. In training, their output layer was the shared table.
SERIES_WITH_BAD_OUTPUT_TABLES = ("opus-mt-tc-", "opus-tatoeba-")

# model.encoder.layers.0.self_attn.q_proj.bias has the stack "encoder", the layer 0, the part "self_attn.q_proj" and the
# role "bias".
LAYER_WEIGHT = re.compile(
    r"model\.(?P<stack>\w+)\.layers\.(?P<layer>\d+)\.(?P<part>.+)\.(?P<role>weight|bias)"
)
# From Marian's name for each part of a layer to ours.
LAYER_PARTS = {
    "self_attn.q_proj": "attention.query",
    "self_attn.k_proj": "attention.key",
    "self_attn.v_proj": "attention.value",
    "self_attn.out_proj": "attention.output",
    "self_attn_layer_norm": "attention.norm",
    "encoder_attn.q_proj": "cross_attention.query",
    "encoder_attn.k_proj": "cross_attention.key",
    "encoder_attn.v_proj": "cross_attention.value",
    "encoder_attn.out_proj": "cross_attention.output",
    "encoder_attn_layer_norm": "cross_attention.norm",
    "fc1": "feed_forward.hidden",
    "fc2": "feed_forward.output",
    "final_layer_norm": "feed_forward.norm",
}


@dataclass
class MarianSettings:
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


class MarianReader(TranslatorReader):
    """This reads a Marian model. It reads the tokenizers at once, because they give the two vocabularies' sizes.

    The loader calls `read_shape` and `read_tokenizers`, and then `convert_weight` for each weight of the layers. The
    weights in `table_names` go instead to `choose_tables`, and each table that it returns goes to `scale_table`.
    """

    title = Message("OPUS-MT model")
    traits = Traits()  # It is fine-tuned and exported as whygrad's own translators are.
    tokenizer_class = MarianSubwords
    table_names = (SHARED_TABLE, ENCODER_TABLE, DECODER_TABLE, OUTPUT_TABLE, OUTPUT_BIAS)

    def __init__(self, files: PublishedFiles, config: dict[str, Any]) -> None:
        super().__init__(files, config)
        self.settings = TypeAdapter(MarianSettings).validate_python(config)
        self._check_settings()
        self.tokenizers = self._read_both_tokenizers()

    def _check_settings(self) -> None:
        for setting in ("ffn_dim", "attention_heads"):
            if self.config[f"encoder_{setting}"] != self.config[f"decoder_{setting}"]:
                raise InputError(
                    Message(
                        "The encoder and decoder of {name} differ in {setting}, and ours cannot.",
                        name=self.files.name,
                        setting=setting,
                    )
                )
        if self.settings.activation_function not in ACTIVATIONS:
            raise self.refuse_activation(self.settings.activation_function, ACTIVATIONS)

    def _read_both_tokenizers(self) -> TokenizerPair:
        tokenizer_config = self.files.read_optional_json("tokenizer_config.json")
        target_vocabulary = "target_vocab.json" if tokenizer_config.get("separate_vocabs") else "vocab.json"
        return TokenizerPair(
            source=self._read_tokenizer("source.spm", "vocab.json"),
            target=self._read_tokenizer("target.spm", target_vocabulary),
            source_language=_single_language(tokenizer_config.get("source_lang")),
            target_language=_single_language(tokenizer_config.get("target_lang")),
        )

    def _read_tokenizer(self, model_file: str, vocabulary_file: str) -> MarianSubwords:
        """Read a SentencePiece model, and the JSON file that gives each of its pieces an id."""
        id_of_piece = json.loads(self.files.read(vocabulary_file))
        pieces = sorted(id_of_piece, key=id_of_piece.__getitem__)
        if sorted(id_of_piece.values()) != list(range(len(pieces))):
            raise ValueError(Message("the ids of its vocabulary do not count up from 0"))
        return MarianSubwords(self.files.read(model_file), pieces, self.settings.decoder_start_token_id)

    def read_tokenizers(self, shape: Architecture) -> TokenizerPair:
        return self.tokenizers

    def read_shape(self) -> Architecture:
        settings = self.settings
        return Architecture(
            source_vocabulary=len(self.tokenizers.source),
            target_vocabulary=len(self.tokenizers.target),
            width=settings.d_model,
            ffn=settings.encoder_ffn_dim,
            heads=settings.encoder_attention_heads,
            encoder_layers=settings.encoder_layers,
            decoder_layers=settings.decoder_layers,
            norm="after",
            activation=ACTIVATIONS[settings.activation_function],
            sinusoids="halves",  # all the sines, and then all the cosines
            shared_embedding=settings.tie_word_embeddings and settings.share_encoder_decoder_embeddings,
            # Without `scale_embedding`, `scale_table` rescales the embedding but not the output layer, so the two
            # cannot stay tied.
            tied_output=settings.tie_word_embeddings and settings.scale_embedding,
            frozen_token=settings.decoder_start_token_id,  # Marian's start embedding is 0, and must stay 0.
        )

    def convert_weight(self, name: str, array: np.ndarray) -> Weights:
        """Rename, say, model.encoder.layers.0.self_attn.q_proj.bias to encoder.0.attention.query.bias."""
        match = LAYER_WEIGHT.fullmatch(name)
        if not match or match["part"] not in LAYER_PARTS:
            return {}
        part = LAYER_PARTS[match["part"]]
        role = match["role"]
        if part.endswith("norm") and role == "weight":
            role = "gain"
        return {f"{match['stack']}.{match['layer']}.{part}.{role}": array}

    def choose_tables(self, published: Weights, shape: Architecture) -> Weights:
        """Take each table under its own name, or else under the name of one that it is tied to."""
        if self._has_bad_output_table() and SHARED_TABLE in published:
            # Drop the bad table, so that the output layer falls back on the table that it was trained with.
            published = {name: table for name, table in published.items() if name != OUTPUT_TABLE}
        fallbacks = [SHARED_TABLE]  # the other names under which a tied table may have been saved
        if shape.shared_embedding:
            fallbacks.append(ENCODER_TABLE)
        if self.settings.tie_word_embeddings:
            fallbacks.append(OUTPUT_TABLE)
        return {
            "source.table": first_present(published, ENCODER_TABLE, *fallbacks),
            "target.table": first_present(published, DECODER_TABLE, *fallbacks),
            "output.weight": first_present(published, OUTPUT_TABLE, DECODER_TABLE, *fallbacks),
            "output.bias": published.get(OUTPUT_BIAS, np.zeros(shape.target_vocabulary)).ravel(),
        }

    def _has_bad_output_table(self) -> bool:
        # A local folder may have been renamed, but `_name_or_path` may still hold the model's name on the hub.
        names = f"{self.files.name} {self.config.get('_name_or_path')}"
        is_in_bad_series = any(series in names for series in SERIES_WITH_BAD_OUTPUT_TABLES)
        return is_in_bad_series and self.settings.tie_word_embeddings

    def scale_table(self, name: str, table: np.ndarray) -> np.ndarray:
        """Divide an embedding by √width if the model does not scale it, because our network always multiplies by it."""
        if name in ("source.table", "target.table") and not self.settings.scale_embedding:
            return table.astype(np.float32) / math.sqrt(self.settings.d_model)
        return table


def _single_language(name: str | None) -> str | None:
    """Return a language's code, or None if the model has several languages on this side."""
    code = language_code(name or "")
    return None if code == "mul" else code  # ISO 639's code for "multiple languages"
