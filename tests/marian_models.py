"""Minute models in the layout of OPUS-MT, made by `transformers`."""

import io
import json
import random
import warnings
from functools import cache

import pytest
import sentencepiece

from whygrad.data.corpora.phrasebook import phrasebook

PAIRS = phrasebook()[:400]


@cache
def _cutter(corpus, side, exact):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(pair[side] for pair in corpus),
        model_writer=model,
        vocab_size=300 + 256 * exact,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **({"byte_fallback": True, "normalization_rule_name": "identity"} if exact else {}),
    )
    cutter = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return model.getvalue(), [cutter.id_to_piece(n) for n in range(3, len(cutter))]


def _vocabulary(path, pieces, tags):
    """As published: the end token first, the start token last, and the rest in no order that an .spm file has."""
    pieces = sorted({*pieces, *(f">>{tag}<<" for tag in tags)})
    random.Random(0).shuffle(pieces)
    ids = {piece: n for n, piece in enumerate(["</s>", "<unk>", *pieces, "<pad>"])}
    path.write_text(json.dumps(ids, sort_keys=True))
    return len(ids)


def save_marian(
    folder,
    separate=False,
    steps=0,
    tags=("eng",),
    exact=False,
    pairs=PAIRS[:8],
    corpus=PAIRS,
    languages=None,
    **changes,
):
    """Saves a model with random weights, or one trained on a few pairs. Returns it and its tokenizer.

    An `exact` one normalises nothing, and spells rare characters in bytes. The tokenizers are learned from `corpus`.
    """
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.set_num_threads(1)
    folder.mkdir()
    source, source_pieces = _cutter(tuple(corpus), 0, exact)
    target, target_pieces = _cutter(tuple(corpus), 1, exact)
    source_language, target_language = languages or ("zho", "eng" if len(tags) == 1 else "mul")
    (folder / "source.spm").write_bytes(source)
    (folder / "target.spm").write_bytes(target)
    sources = targets = _vocabulary(
        folder / "vocab.json", source_pieces + ([] if separate else target_pieces), tags
    )
    if separate:
        targets = _vocabulary(folder / "target_vocab.json", target_pieces, tags)
    with warnings.catch_warnings(action="ignore"):
        tokenizer = transformers.MarianTokenizer(
            *(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")),
            target_vocab_file=str(folder / "target_vocab.json") if separate else None,
            separate_vocabs=separate,
            source_lang=source_language,
            target_lang=target_language,
        )
    tokenizer.save_pretrained(folder)

    shape = {"d_model": 64, "encoder_layers": 1, "decoder_layers": 2, "activation_function": "swish"}
    shape |= {f"{stack}_{name}": size for stack in ("encoder", "decoder")
              for name, size in (("ffn_dim", 48), ("attention_heads", 2))}  # fmt: skip
    shape |= {"vocab_size": sources, "decoder_vocab_size": targets, "scale_embedding": True}
    shape |= {"pad_token_id": targets - 1, "decoder_start_token_id": targets - 1, "forced_eos_token_id": None}
    config = transformers.MarianConfig(share_encoder_decoder_embeddings=not separate, **shape | changes)
    torch.manual_seed(0)
    model = transformers.MarianMTModel(config).eval()
    for name, array in [*model.named_parameters(), ("bias", model.final_logits_bias)]:
        if "embed_positions" not in name:  # Biases and gains too, so that none can be mistaken for another.
            array.data += torch.randn_like(array) * 0.08
    sources, translations = map(list, zip(*pairs, strict=True))
    batch = tokenizer(sources, text_target=translations, return_tensors="pt", padding=True)
    batch["labels"][batch["labels"] == targets - 1] = -100
    optimizer = torch.optim.Adam(model.parameters(), 0.005)
    start = model.model.decoder.embed_tokens.weight.data[targets - 1].zero_()
    for _ in range(steps):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
        start.zero_()
    model.save_pretrained(folder)
    return model, tokenizer


def save_pickled(folder, weights, zipped=True, shards=1):
    """Replaces the folder's weights with these, in PyTorch's own format."""
    import torch

    for old in "model.safetensors", "pytorch_model.bin":
        (folder / old).unlink(missing_ok=True)
    files = [f"pytorch_model-{n}.bin" for n in range(shards)] if shards > 1 else ["pytorch_model.bin"]
    places = {name: files[n % shards] for n, name in enumerate(weights)}
    for file in files:
        part = {name: array for name, array in weights.items() if places[name] == file}
        torch.save(part, folder / file, _use_new_zipfile_serialization=zipped)
    if shards > 1:
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": places}))
