"""The four presets, and the tokenizers that suit a corpus."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from whygrad.layers.architecture import Architecture
from whygrad.localize.lexicon import cut
from whygrad.localize.survey import is_word_list
from whygrad.tasks.translation import sizing
from whygrad.tasks.translation.settings import Settings
from whygrad.text.folding import fold
from whygrad.text.tokenizers import SAMPLE, START_BACK, Characters, Subwords, Tokenizer, Words

MAX_MERGED_PIECES = 32_000


@dataclass(frozen=True)
class Preset:
    shape: Architecture
    tokens: str = "subword"
    min_count: int = 1
    optimizer: str = "muon"
    smoothing: float = 0.1


PRESETS = {
    "tiny": Preset(Architecture()),
    "small": Preset(Architecture(width=256, ffn=1024, encoder_layers=4, decoder_layers=4)),
    "base": Preset(
        Architecture(width=512, ffn=2048, heads=8, encoder_layers=6, decoder_layers=6, norm="after"),
        optimizer="adam",
    ),
    "classic": Preset(
        Architecture(
            ffn=128,
            heads=8,
            norm="after",
            shared_embedding=False,
            tied_output=False,
            relu_on_qkv=True,
            output_projection=False,
            embedding_init="xavier",
        ),
        tokens="word",
        min_count=20,
        optimizer="adam",
    ),
}


def preset_of(settings: Settings, pairs: Sequence[tuple[str, str]] = ()) -> Preset:
    """Give the preset with the user's changes. If they name none, a large corpus of `pairs` decides the shape."""
    preset = PRESETS[settings.preset or "tiny"]
    shape = preset.shape
    is_free = not (settings.preset or settings.width or settings.heads)
    if is_free and sizing.is_large(pairs):
        shape = sizing.suited_shape(settings, pairs)
    width = settings.width or shape.width
    shape = replace(
        shape,
        width=width,
        ffn=settings.ffn or shape.ffn * width // shape.width,
        heads=settings.heads or shape.heads,
        activation=settings.activation or shape.activation,
        norm_operation=settings.norm or shape.norm_operation,
        encoder_layers=settings.layers or shape.encoder_layers,
        decoder_layers=settings.layers or shape.decoder_layers,
    )
    return replace(
        preset,
        shape=shape,
        tokens=settings.tokens or preset.tokens,
        min_count=settings.min_count or preset.min_count,
        optimizer=settings.optimizer or preset.optimizer,
    )


def learn_tokenizers(
    pairs: list[tuple[str, str]],
    settings: Settings,
    folds: bool,
    slots: Sequence[str] = (),
    folds_target: bool = False,
) -> tuple[Tokenizer, Tokenizer, Architecture]:
    """A model for both directions has one vocabulary, with a start token for each."""
    preset = preset_of(settings, pairs)
    silent = [START_BACK] if settings.turns else []
    stride = math.ceil(len(pairs) / SAMPLE) if preset.tokens == "subword" else 1
    # The run reads so many times the text of the sample that the subwords are learned from.
    samples_read = stride * sizing.share_read(settings, pairs) if sizing.is_large(pairs) else 1
    pairs = pairs[::stride]
    sources, targets = (
        [fold(s) if folds else s for s, _ in pairs],
        [fold(t) if folds_target else t for _, t in pairs],
    )

    def learn(texts: list[str]) -> Tokenizer:
        if preset.tokens == "subword":
            size = settings.vocab or _subword_count(texts, samples_read) + len(slots)
            if shared and (folds or folds_target):
                texts = [_with_chinese_words_apart(text) for text in texts]
            return Subwords.learn(texts, size, whole=slots, silent=silent)
        kind = Words if preset.tokens == "word" else Characters
        return kind(
            kind.learn(texts, settings.vocab and settings.vocab - len(silent), preset.min_count).pieces
            + silent
        )

    shared = settings.turns or (preset.shape.shared_embedding and _look_alike(sources, targets))
    target = learn(sources + targets if shared else targets)
    source = copy.copy(target) if shared else learn(sources)
    source.folds, target.folds = folds, folds_target
    if silent:
        source.start = source.pieces.index(START_BACK)
    sizes = {"source_vocabulary": len(source), "target_vocabulary": len(target)}
    return source, target, replace(preset.shape, shared_embedding=shared, **sizes)  # type: ignore[arg-type]


def _with_chinese_words_apart(text: str) -> str:
    """Keep SentencePiece from learning pieces that span two Chinese words, or that join a space to one.

    A vocabulary that is shared with a spaced language starts every text with a space. Without this, a Chinese word
    would be cut one way at the start of a sentence and another way within it. So each word gets a space, which
    ends a piece, and then a tab, which is of another script and so never joins it.
    """
    return regex.sub(r"\p{Han}+", lambda run: "".join(f" \t{word}" for word in cut(run[0])), text)


def _subword_count(texts: list[str], samples_read: float) -> int:
    """Count the bytes, the characters, and more merged pieces the more text the run will learn them from."""
    text = "".join(texts)
    merged = min(MAX_MERGED_PIECES, round(2.5 * math.sqrt(samples_read * len(text))))
    if is_word_list(texts):  # Single words are mapped letter by letter, which merged pieces would hide.
        merged = 0
    return Subwords.LEAST - 1 + len(set(text) - {" "}) + merged


def _look_alike(sources: list[str], targets: list[str]) -> bool:
    """One vocabulary helps two languages that share a script. Otherwise it only doubles the output layer's cost."""
    ours, theirs = (Counter(filter(str.isalnum, "".join(texts[:5000]))) for texts in (sources, targets))
    common = sum(min(n / ours.total(), theirs[letter] / max(1, theirs.total())) for letter, n in ours.items())
    return common > 0.3 and is_word_list(sources) == is_word_list(targets)
