"""This module exports a translator to CTranslate2, the engine that most translation services run on.

CTranslate2 describes a model by a *spec*: a tree of objects, one for each part, whose attributes are set to the
weights. The library is optional and has no type hints, so a spec is `Any` here. A *bundle* is a network (its `model`)
with its two tokenizers and its description.
"""

import math
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.errors import InputError
from whygrad.files import folder as store
from whygrad.files.writing import remove, write_atomically
from whygrad.layers.basic import Dense, LayerNorm
from whygrad.layers.sublayers import Attention, CrossAttention, Sublayer
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.models.transformer import DecoderLayer, EncoderLayer, Transformer
from whygrad.ops.embedding import sinusoids
from whygrad.ops.norm import EPSILON
from whygrad.pretrained.families import traits_of
from whygrad.tasks.translation.export_readme import build_readme
from whygrad.tasks.translation.storage import TranslationModel
from whygrad.text.folding import folded_characters
from whygrad.text.published_tokenizers import PublishedSubwords
from whygrad.text.tokenizers import Subwords, Tokenizer

POSITION_COUNT = 2048  # the rows of the position encodings. CTranslate2 takes sources of up to 1,024 tokens.
BANNED_TOKEN_BIAS = -1e4  # the output bias of a token that must not be generated
SENTENCEPIECE_ERRORS_ONLY = 2  # a level of its logging


def export_ctranslate2(
    bundle: TranslationModel, folder: str | os.PathLike[str], int8: bool = False, overwrite: bool = False
) -> None:
    """Write the weights, the vocabularies, the tokenizers and a README that shows how to use them."""
    folder = Path(folder)
    if obstacle := _find_obstacle(bundle):
        raise InputError(obstacle)
    spec = _build_spec(bundle)
    if store.holds_model(folder):
        raise InputError(
            Message(
                "{folder} holds the model in another format. Give {-o} a folder of its own.", folder=folder
            )
        )
    with store.claim(folder, may_hold_model=False):  # This locks the folder against other runs.
        contents = _serialise_spec(spec, int8)
        for side, tokenizer in (("source", bundle.source_tokenizer), ("target", bundle.target_tokenizer)):
            suffix, content = _tokenizer_file(tokenizer)
            contents[side + suffix] = content
        contents["README.md"] = build_readme(bundle).encode()
        if not overwrite:
            _refuse_existing_files(folder, contents)
        # CTranslate2 prefers a shared vocabulary to two separate ones, so an older export's is removed.
        write_atomically(folder, contents, lambda: remove(folder / "shared_vocabulary.json"))


def _find_obstacle(bundle: TranslationModel) -> Message | None:
    """Return the reason why CTranslate2 could not run this model, or None if it can."""
    shape = bundle.model.shape
    if user_operations := bundle.description.get("needs"):  # operations that the user wrote
        return Message(
            "CTranslate2 cannot run your own {operations}, which this model was trained with.",
            operations=join(user_operations, LIST_COMMA),
        )
    # Some families of published models, which are known by their tokenizers, cannot be exported.
    if refusal := traits_of(bundle.source_tokenizer).export_refusal:
        return refusal
    if shape.norm_operation != "layer_norm":
        return Message(
            "A model with {norm} cannot be exported. Train with layer_norm to export.",
            norm=shape.norm_operation,
        )
    if shape.activation not in ("relu", "gelu", "swish"):
        return Message(
            "CTranslate2 has no {activation}. Train with relu, gelu or swish to export.",
            activation=shape.activation,
        )
    if shape.relu_on_qkv or not shape.output_projection:
        return Message(
            "CTranslate2 cannot run a `classic` model: its attention has no ReLU on Q, K and V, and always has "
            "an output projection. Train with {--preset} tiny, small or base to export."
        )
    return None


def _refuse_existing_files(folder: Path, contents: dict[str, bytes]) -> None:
    for name in sorted(contents):
        if (folder / name).exists():
            raise InputError(
                Message(
                    "{folder} already holds {name}. Give {-o} another folder, or add {--overwrite}.",
                    folder=folder,
                    name=name,
                )
            )


def _serialise_spec(spec: Any, int8: bool) -> dict[str, bytes]:
    """Return the content of each file that CTranslate2 writes for a spec, by the file's name."""
    spec.validate()
    spec.optimize("int8" if int8 else None)
    with tempfile.TemporaryDirectory() as draft:
        spec.save(draft)
        return {file.name: file.read_bytes() for file in sorted(Path(draft).iterdir())}


def _build_spec(bundle: TranslationModel) -> Any:
    """Describe the whole translator to CTranslate2: its shape, its weights and its vocabularies."""
    try:
        from ctranslate2 import specs
    except ImportError:
        raise InputError(
            Message('Exporting needs CTranslate2. Install it: pip install "whygrad[export]"')
        ) from None

    shape = bundle.model.shape
    target = bundle.target_tokenizer
    spec = specs.TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=shape.norm == "before",
        activation=specs.Activation[shape.activation.upper()],
    )
    _set_weights(spec, bundle.model)
    # whygrad's search never writes the `banned` tokens, such as padding. A very low bias does the same here.
    spec.decoder.projection.bias[target.banned] = BANNED_TOKEN_BIAS
    spec.register_source_vocabulary(bundle.source_tokenizer.pieces)
    spec.register_target_vocabulary(target.pieces)
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = EPSILON
    spec.config.bos_token = target.pieces[target.start]
    spec.config.decoder_start_token = target.pieces[target.start]
    return spec


def _set_weights(spec: Any, model: Transformer) -> None:
    """Give the spec every weight. They are copied, since quantising to int8 changes the spec's arrays in place."""
    shape = model.shape
    spec.encoder.embeddings[0].weight = model.source_embedding.table.value.copy()
    spec.decoder.embeddings.weight = model.target_embedding.table.value.copy()
    spec.decoder.projection.weight = model.output_weight.value.copy()
    spec.decoder.projection.bias = model.output_bias.value.copy()
    for stack_spec, last_norm in ((spec.encoder, model.encoder_norm), (spec.decoder, model.decoder_norm)):
        stack_spec.scale_embeddings = math.sqrt(shape.width)
        # CTranslate2's own sinusoids differ from whygrad's, so it is given the whole table.
        encodings, _ = sinusoids(np.arange(POSITION_COUNT), shape.width, shape.sinusoids, np.float32)
        stack_spec.position_encodings.encodings = encodings
        if isinstance(last_norm, LayerNorm):  # Only a pre-norm model has a norm after its last layer.
            _set_norm(stack_spec, last_norm)
    for layer_spec, encoder_layer in zip(spec.encoder.layer, model.encoder, strict=True):
        _set_layer(layer_spec, encoder_layer)
    for layer_spec, decoder_layer in zip(spec.decoder.layer, model.decoder, strict=True):
        _set_layer(layer_spec, decoder_layer)


def _set_layer(spec: Any, layer: EncoderLayer | DecoderLayer) -> None:
    _set_attention(spec.self_attention, layer.attention)
    if isinstance(layer, DecoderLayer):
        _set_attention(spec.attention, layer.cross_attention)
    _set_dense(spec.ffn.linear_0, [layer.feed_forward.hidden])
    _set_dense(spec.ffn.linear_1, [layer.feed_forward.output])
    _set_sublayer_norm(spec.ffn, layer.feed_forward)


def _set_attention(spec: Any, attention: Attention) -> None:
    """Set an attention's weights. CTranslate2 stacks the dense layers that read the same input."""
    assert isinstance(attention.output, Dense)  # `_find_obstacle` refuses a model with no output projection.
    if isinstance(attention, CrossAttention):
        stacks = [[attention.query], [attention.key, attention.value], [attention.output]]
    else:
        stacks = [[attention.query, attention.key, attention.value], [attention.output]]
    for linear_spec, layers in zip(spec.linear, stacks, strict=True):
        _set_dense(linear_spec, layers)
    _set_sublayer_norm(spec, attention)


def _set_dense(spec: Any, layers: list[Dense]) -> None:
    spec.weight = np.concatenate([layer.weight.value for layer in layers])
    spec.bias = np.concatenate([layer.bias.value for layer in layers])


def _set_sublayer_norm(spec: Any, sublayer: Sublayer) -> None:
    """Set a sub-layer's one norm, which is `enter` in a pre-norm model and `after` in a post-norm one."""
    for norm in (sublayer.enter, sublayer.after):
        if isinstance(norm, LayerNorm):
            _set_norm(spec, norm)


def _set_norm(spec: Any, norm: LayerNorm) -> None:
    gain, bias = norm.learned
    spec.layer_norm.gamma = gain.value.copy()
    spec.layer_norm.beta = bias.value.copy()


def _tokenizer_file(tokenizer: Tokenizer) -> tuple[str, bytes]:
    """Return the suffix and the content of a tokenizer's file.

    If the tokenizer folds traditional Chinese into simplified, its SentencePiece model is given rules that do the
    same, so that the export needs nothing of whygrad's.
    """
    # A published tokenizer wraps a SentencePiece model, which is all that is exported.
    if isinstance(tokenizer, PublishedSubwords):
        tokenizer = tokenizer.sentencepiece
    content = tokenizer.to_bytes()
    if isinstance(tokenizer, Subwords) and tokenizer.folds:
        import sentencepiece

        sentencepiece.set_min_log_level(SENTENCEPIECE_ERRORS_ONLY)
        rules = sentencepiece.SentencePieceNormalizer(norm_map=list(folded_characters().items()))
        content += rules.serialized_model_proto()  # Protocol buffers merge when they are joined.
    return tokenizer.suffix, content
