"""A translator in the format of CTranslate2, the engine that most translation services run on."""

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
from whygrad.layers.sublayers import Attention, CrossAttention
from whygrad.models.transformer import DecoderLayer, EncoderLayer, Transformer
from whygrad.ops.embedding import sinusoids
from whygrad.ops.norm import EPSILON
from whygrad.tasks.translation.export_readme import readme
from whygrad.tasks.translation.storage import TranslationModel
from whygrad.text.folding import folded_characters
from whygrad.text.published_tokenizers import MarianSubwords
from whygrad.text.tokenizers import Subwords, Tokenizer

POSITIONS = 2048  # in the table that CTranslate2 is given; it takes sources of up to 1,024 tokens
NEVER = -1e4  # the output bias of a token that must not be generated


def export_ctranslate2(
    trained: TranslationModel, folder: str | os.PathLike[str], int8: bool = False, overwrite: bool = False
) -> None:
    """Write the weights, the vocabularies, the tokenizers and a README that shows how to use them."""
    folder = Path(folder)
    spec = _specification(trained)
    if store.holds_model(folder):
        raise InputError(f"{folder} holds the model in another format. Give -o a folder of its own.")
    with store.claim(folder, False), tempfile.TemporaryDirectory() as draft:
        spec.validate()
        spec.optimize("int8" if int8 else None)
        spec.save(draft)
        contents = {file.name: file.read_bytes() for file in sorted(Path(draft).iterdir())}
        for side, tokenizer in (("source", trained.source_tokenizer), ("target", trained.target_tokenizer)):
            suffix, content = _tokenizer_file(tokenizer)
            contents[side + suffix] = content
        contents["README.md"] = readme(trained).encode()
        if not overwrite and (taken := sorted(name for name in contents if (folder / name).exists())):
            raise InputError(
                f"{folder} already holds {taken[0]}. Give -o another folder, or add --overwrite."
            )
        # An older export's shared vocabulary would win over a newer pair.
        write_atomically(folder, contents, lambda: remove(folder / "shared_vocabulary.json"))


def _specification(trained: TranslationModel) -> Any:
    model, shape, source, target = (
        trained.model,
        trained.model.shape,
        trained.source_tokenizer,
        trained.target_tokenizer,
    )
    if needs := trained.description.get("needs"):
        raise InputError(
            f"CTranslate2 cannot run your own {', '.join(needs)}, which this model was trained with."
        )
    if shape.distances:
        raise InputError("A T5 cannot be exported. CTranslate2's own converter takes the published one.")
    if shape.norm_operation != "layer_norm":
        raise InputError(
            f"A model with {shape.norm_operation} cannot be exported. Train with layer_norm to export."
        )
    if shape.activation not in ("relu", "gelu", "swish"):
        raise InputError(f"CTranslate2 has no {shape.activation}. Train with relu, gelu or swish to export.")
    if shape.relu_on_qkv or not shape.output_projection:
        raise InputError(
            "CTranslate2 cannot run a `classic` model: its attention has no ReLU on Q, K and V, and always has "
            "an output projection. Train with --preset tiny, small or base to export."
        )
    try:
        from ctranslate2 import specs
    except ImportError:
        raise InputError('Exporting needs CTranslate2. Install it: pip install "whygrad[export]"') from None

    spec = specs.TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=shape.norm == "before",
        activation=specs.Activation[shape.activation.upper()],
    )
    _set_weights(spec, model)
    spec.decoder.projection.bias[target.banned] = NEVER
    spec.register_source_vocabulary(source.pieces)
    spec.register_target_vocabulary(target.pieces)
    spec.config.add_source_eos, spec.config.layer_norm_epsilon = True, EPSILON
    spec.config.bos_token = spec.config.decoder_start_token = target.pieces[target.start]
    return spec


def _set_weights(spec: Any, model: Transformer) -> None:
    """Every array is a copy, because quantising changes the ones that it is given."""
    shape = model.shape
    spec.encoder.embeddings[0].weight = model.source_embedding.table.value.copy()
    spec.decoder.embeddings.weight = model.target_embedding.table.value.copy()
    spec.decoder.projection.weight = model.output_weight.value.copy()
    spec.decoder.projection.bias = model.output_bias.value.copy()
    for stack, last_norm in ((spec.encoder, model.encoder_norm), (spec.decoder, model.decoder_norm)):
        stack.scale_embeddings = math.sqrt(shape.width)
        # CTranslate2's own sinusoids match neither of our layouts.
        stack.position_encodings.encodings, _ = sinusoids(
            np.arange(POSITIONS), shape.width, shape.sinusoids, np.float32
        )
        _set_norm(stack, last_norm)
    layers: list[Any] = [*model.encoder, *model.decoder]
    for theirs, ours in zip([*spec.encoder.layer, *spec.decoder.layer], layers, strict=True):
        _set_layer(theirs, ours)


def _set_layer(spec: Any, layer: EncoderLayer | DecoderLayer) -> None:
    _set_attention(spec.self_attention, layer.attention)
    if isinstance(layer, DecoderLayer):
        _set_attention(spec.attention, layer.cross_attention)
    _set_dense(spec.ffn.linear_0, layer.feed_forward.hidden)
    _set_dense(spec.ffn.linear_1, layer.feed_forward.output)
    _set_norm(spec.ffn, layer.feed_forward.enter, layer.feed_forward.after)


def _set_attention(spec: Any, attention: Attention) -> None:
    """CTranslate2 stacks the dense layers that read the same input."""
    q, k, v = attention.query, attention.key, attention.value
    groups: list[Any] = [[q], [k, v]] if isinstance(attention, CrossAttention) else [[q, k, v]]
    for linear, group in zip(spec.linear, [*groups, [attention.output]], strict=True):
        _set_dense(linear, *group)
    _set_norm(spec, attention.enter, attention.after)


def _set_dense(spec: Any, *layers: Dense) -> None:
    spec.weight = np.concatenate([layer.weight.value for layer in layers])
    spec.bias = np.concatenate([layer.bias.value for layer in layers])


def _set_norm(owner: Any, *places: Any) -> None:
    for norm in places:
        if isinstance(norm, LayerNorm):
            owner.layer_norm.gamma, owner.layer_norm.beta = (p.value.copy() for p in norm.learned)


def _tokenizer_file(tokenizer: Tokenizer) -> tuple[str, bytes]:
    """A SentencePiece model is made to fold traditional characters itself, so that it needs nothing else."""
    if isinstance(tokenizer, MarianSubwords):
        tokenizer = tokenizer.cutter
    content = tokenizer.to_bytes()
    if isinstance(tokenizer, Subwords) and tokenizer.folds:
        import sentencepiece

        sentencepiece.set_min_log_level(2)
        rules = sentencepiece.SentencePieceNormalizer(norm_map=list(folded_characters().items()))
        content += rules.serialized_model_proto()  # Protocol buffers merge when they are joined.
    return tokenizer.suffix, content
