"""This module converts a T5 from Hugging Face, such as google-t5/t5-small, into whygrad's own translator.

Three differences between T5 and our network are made up for by rescaling the weights:

- We divide attention's scores by √d, for heads of width d, and T5 does not. So the query weights are multiplied by √d.
- We multiply embeddings by √width, and T5 does not. So the embedding is divided by √width.
- Some T5s divide the decoder's output by √width, and we do not. So their output layer is divided by √width.

A *table* is a weight with a row for each token: the embedding or the output layer. A *stack* is the encoder or the
decoder.
"""

import json
import math
import re
from base64 import b64decode
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from whygrad.errors import InputError
from whygrad.layers.architecture import Architecture
from whygrad.messages import Message
from whygrad.ops.distances import MAX_DISTANCE
from whygrad.pretrained.files import PublishedFiles
from whygrad.pretrained.reader import Weights
from whygrad.pretrained.traits import Traits
from whygrad.pretrained.translator_reader import TokenizerPair, TranslatorReader, first_present
from whygrad.text.published_tokenizers import T5Subwords

# From `feed_forward_proj` in config.json to our name for the activation.
ACTIVATIONS = {"relu": "relu", "gated-gelu": "gelu_tanh", "gelu": "gelu", "gated-silu": "swish"}

# The one embedding table may be saved under any of these names.
EMBEDDING_NAMES = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
OUTPUT_TABLE = "lm_head.weight"

# From T5's name to ours, for the weights that a stack has once. Its first layer holds the relative position bias
# for all its layers, which we call "distances".
STACK_WEIGHTS = {
    "final_layer_norm.weight": "norm.gain",
    "block.0.layer.0.SelfAttention.relative_attention_bias.weight": "distances",
}
# This matches the name of a layer's weight, after "encoder." or "decoder.". T5 calls a layer a block, and a sub-layer a
# layer, so block.2.layer.1.EncDecAttention.q.weight has the layer 2, the sub-layer 1 and the part "q".
LAYER_WEIGHT = re.compile(r"block\.(?P<layer>\d+)\.layer\.(?P<sublayer>\d)\.(?:\w+\.)?(?P<part>\w+)\.weight")
# T5 numbers the sub-layers of each stack's layers.
SUBLAYERS = {
    "encoder": {"0": "attention", "1": "feed_forward"},
    "decoder": {"0": "attention", "1": "cross_attention", "2": "feed_forward"},
}
# From T5's name for each weight of a sub-layer to ours.
SUBLAYER_PARTS = {
    "layer_norm": "norm.gain",
    "q": "query.weight",
    "k": "key.weight",
    "v": "value.weight",
    "o": "output.weight",
    "wi": "hidden.weight",
    "wi_0": "gate.weight",
    "wi_1": "hidden.weight",
    "wo": "output.weight",
}
# The name of a task in config.json's `task_specific_params`, such as translation_en_to_de.
TRANSLATION_TASK = re.compile(r"translation_(?P<source>\w+)_to_(?P<target>\w+)")


@dataclass
class T5Settings:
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
    task_specific_params: dict[str, dict[str, Any]] | None = None


class T5Reader(TranslatorReader):
    """T5 has RMSNorm, a relative position bias in place of sinusoids, and no biases in its dense layers.

    The loader calls `read_shape` and `read_tokenizers`, and then `convert_weight` for each weight of the layers. The
    weights in `table_names` go instead to `choose_tables`, and each table that it returns goes to `scale_table`.
    """

    title = Message("T5 model")
    traits = Traits(  # how fine-tuning and export treat this family
        uses_label_smoothing=False,
        learning_rate_factor=3,  # T5's weights are several times as large as ours.
        needs_prompt=True,
        export_refusal=Message(
            "A T5 cannot be exported. CTranslate2's own converter takes the published one."
        ),
    )
    tokenizer_class = T5Subwords
    table_names = (*EMBEDDING_NAMES, OUTPUT_TABLE)
    # The first T5s' files hold a position bias for cross-attention too, which the model never reads.
    unused_weights = ("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight",)

    def __init__(self, files: PublishedFiles, config: dict[str, Any]) -> None:
        super().__init__(files, config)
        self.settings = TypeAdapter(T5Settings).validate_python(config)

    def read_shape(self) -> Architecture:
        settings = self.settings
        if settings.feed_forward_proj not in ACTIVATIONS:
            raise self.refuse_activation(settings.feed_forward_proj, ACTIVATIONS)
        if settings.relative_attention_max_distance != MAX_DISTANCE:
            raise InputError(
                Message(
                    "{name} has a relative_attention_max_distance other than {distance}, and ours cannot.",
                    name=self.files.name,
                    distance=MAX_DISTANCE,
                )
            )
        return Architecture(
            source_vocabulary=settings.vocab_size,
            target_vocabulary=settings.vocab_size,
            width=settings.d_model,
            ffn=settings.d_ff,
            heads=settings.num_heads,
            encoder_layers=settings.num_layers,
            decoder_layers=settings.num_decoder_layers or settings.num_layers,
            norm="before",
            activation=ACTIVATIONS[settings.feed_forward_proj],
            sinusoids="none",
            # `scale_table` always divides the embedding by √width. The two tables can stay tied only if it divides the
            # output layer too.
            tied_output=settings.tie_word_embeddings and self._scales_output(),
            norm_operation="rms_norm",
            norm_parameters=1,  # a gain, and no bias
            norm_epsilon=settings.layer_norm_epsilon,
            biases=False,
            head_width=settings.d_kv,
            gated=settings.feed_forward_proj.startswith("gated"),
            distances=settings.relative_attention_num_buckets,
        )

    def _scales_output(self) -> bool:
        """Tell whether the decoder's output is divided by √width. By default it is, if the tables are tied."""
        if self.settings.scale_decoder_outputs is None:
            return self.settings.tie_word_embeddings
        return self.settings.scale_decoder_outputs

    def read_tokenizers(self, shape: Architecture) -> TokenizerPair:
        """Read the one vocabulary. The config's first translation task gives the languages and default prompt."""
        task_prompts = self._find_task_prompts()
        # A T5 that lists no translation task has no known languages, and no prompts.
        source_language, target_language = next(iter(task_prompts), (None, None))
        prompts = {}  # by a tag for the target language, such as ">>de<<"
        for (source, target), prompt in task_prompts.items():
            if source == source_language:  # Our translators have one source language.
                prompts[f">>{target}<<"] = prompt
        default_tag = next(iter(prompts), "")  # for when the user names no target language

        model = _read_sentencepiece_model(self.files)
        start = self.settings.decoder_start_token_id
        return TokenizerPair(
            source=T5Subwords(model, shape.source_vocabulary, start, prompts, default_tag),
            target=T5Subwords(model, shape.target_vocabulary, start),
            source_language=source_language,
            target_language=target_language,
        )

    def _find_task_prompts(self) -> dict[tuple[str, str], str]:
        """Return the prompt for each pair of languages, such as {("en", "de"): "translate English to German: "}."""
        prompts = {}
        for name, task in (self.settings.task_specific_params or {}).items():
            match = TRANSLATION_TASK.fullmatch(name)
            if match and "prefix" in task:
                prompts[match["source"], match["target"]] = task["prefix"]
        return prompts

    def convert_weight(self, name: str, array: np.ndarray) -> Weights:
        our_name = parameter_name(name)
        if not our_name:
            return {}
        if our_name.endswith(".query.weight"):
            array = array.astype(np.float32) * math.sqrt(self.settings.d_kv)
        return {our_name: array}

    def choose_tables(self, published: Weights, shape: Architecture) -> Weights:
        """Return our two tables. "target.table" is the embedding, which the source shares."""
        embedding = first_present(published, *EMBEDDING_NAMES)
        return {"target.table": embedding, "output.weight": published.get(OUTPUT_TABLE, embedding)}

    def scale_table(self, name: str, table: np.ndarray) -> np.ndarray:
        """Divide the embedding by √width, and the output layer too if T5 scales its output."""
        if name == "target.table" or self._scales_output():
            return table.astype(np.float32) / math.sqrt(self.settings.d_model)
        return table


def parameter_name(published_name: str) -> str | None:
    """Return our name for one of the stacks' weights, or None if it has none.

    For example, decoder.block.0.layer.1.EncDecAttention.q.weight is decoder.0.cross_attention.query.weight.
    """
    stack, _, rest = published_name.partition(".")
    if stack not in SUBLAYERS:
        return None
    if rest in STACK_WEIGHTS:
        return f"{stack}.{STACK_WEIGHTS[rest]}"
    match = LAYER_WEIGHT.fullmatch(rest)
    if not match:
        return None
    sublayer = SUBLAYERS[stack].get(match["sublayer"])
    part = SUBLAYER_PARTS.get(match["part"])
    if not sublayer or not part:
        return None
    return f"{stack}.{match['layer']}.{sublayer}.{part}"


def _read_sentencepiece_model(files: PublishedFiles) -> bytes:
    """Read spiece.model, or if it is missing, rebuild it from tokenizer.json, which is all `transformers` 5 saves."""
    if files.find("spiece.model") or not files.find("tokenizer.json"):
        return files.read("spiece.model")  # If neither file exists, this raises the error.
    return _build_sentencepiece_model(json.loads(files.read("tokenizer.json")))


def _build_sentencepiece_model(description: dict[str, Any]) -> bytes:
    """Make a SentencePiece model of the pieces, the scores and the normalisation that tokenizer.json holds."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    if description["model"]["type"] != "Unigram":
        raise ValueError(Message("its tokenizer is not SentencePiece's"))
    model = ModelProto()
    types = ModelProto.SentencePiece
    special_types = {"<pad>": types.CONTROL, "</s>": types.CONTROL, "<unk>": types.UNKNOWN}
    for piece, score in description["model"]["vocab"]:
        if not piece.startswith("<extra_id_"):  # T5's sentinel tokens, which are not in spiece.model
            model.pieces.add(piece=piece, score=score, type=special_types.get(piece, types.NORMAL))
    # The normaliser is one step, or a sequence of them. SentencePiece needs only its table of character replacements.
    normaliser = description.get("normalizer") or {}
    for step in normaliser.get("normalizers", [normaliser]):
        if step.get("precompiled_charsmap"):
            model.normalizer_spec.precompiled_charsmap = b64decode(step["precompiled_charsmap"])
    return model.SerializeToString()
