"""This module lets a translator learn from monolingual text, by back-translation (Sennrich, Haddow and Birch 2016).

One model learns both directions from the pairs. During training, it translates text in the target language backwards,
and learns to write the real sentences from those synthetic sources. The flag --mono names the file of that text. A
`Decoder` here is a whole translator that works on token ids, and `Say` is a function that shows a notice to the user.
"""

import hashlib
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whygrad.data.corpora.split import fingerprints, was_seen
from whygrad.errors import InputError
from whygrad.files.text import read_lines
from whygrad.localize import paragraphs
from whygrad.messages import Message, join
from whygrad.tasks.sequence.records import Say
from whygrad.tasks.translation.dataset import PairDataset
from whygrad.tasks.translation.decoder import Decoder
from whygrad.tasks.translation.synthetic_pairs import PairGenerator, SyntheticPair, translate_into_pairs
from whygrad.text.languages import script_of_text

MAX_SENTENCES = 2_000_000
MAX_SENTENCE_CHARACTERS = 500
EXAMPLE_CHARACTERS = 60  # of a sentence that a message quotes
# These are the sizes of the samples by which the text is judged.
LINES_CHECKED_FOR_COLUMNS = 300
SENTENCES_CHECKED_FOR_LANGUAGE = 300
PAIRS_CHECKED_FOR_LANGUAGE = 5000
SENTENCES_MEASURED = 1000  # for their mean length in tokens


class MonolingualText(NamedTuple):
    """These are the sentences to translate backwards, with a hash by which a resumed run recognises them."""

    sentences: list[str]
    sha256: str


def read_monolingual_text(name: str, dataset: PairDataset, say: Say) -> MonolingualText:
    """Read the distinct sentences of the file `name`, without any that are in the validation pairs."""
    stream = _read_sentences(name, say)
    distinct = dict.fromkeys(islice(stream, MAX_SENTENCES))
    sentences = [sentence for sentence in distinct if any(map(str.isalpha, sentence))]
    _require_target_language(name, sentences, dataset)
    kept = _without_validation_sentences(name, sentences, dataset)
    has_unread_sentences = next(stream, None) is not None
    say(_describe_text(name, kept, len(sentences) - len(kept), has_unread_sentences))
    sha256 = hashlib.sha256("\n".join(kept).encode(errors="replace")).hexdigest()
    return MonolingualText(kept, sha256)


def _read_sentences(name: str, say: Say) -> Iterator[str]:
    """Yield the sentences of a plain text file, whose lines may be whole paragraphs."""
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(
            Message("There is no file {name}. Give {--mono} a text file in the target language.", name=name)
        )
    lines = (unicodedata.normalize("NFC", line).strip() for line in read_lines(path, say=say))
    first_lines = list(islice(filter(None, lines), LINES_CHECKED_FOR_COLUMNS))
    if sum("\t" in line for line in first_lines) > len(first_lines) / 2:
        raise InputError(
            Message(
                "{name} has columns. Give {--mono} plain text, and give more pairs with {--also}.", name=name
            )
        )
    for line in chain(first_lines, lines):
        yield from paragraphs.split(line, lambda text: len(text) <= MAX_SENTENCE_CHARACTERS)


def _require_target_language(name: str, sentences: list[str], dataset: PairDataset) -> None:
    if not sentences:
        raise InputError(
            Message("{name} holds no sentences. Give {--mono} a text in the target language.", name=name)
        )
    sample = sentences[:: 1 + len(sentences) // SENTENCES_CHECKED_FOR_LANGUAGE]
    if not _is_in_target_language(sample, dataset):
        raise InputError(
            Message(
                "{name} is not in the language of the targets, as {--mono} must be. It has: {example}",
                name=name,
                example=sample[0][:EXAMPLE_CHARACTERS],
            )
        )


def _is_in_target_language(sample: list[str], dataset: PairDataset) -> bool:
    """Return whether the sample is in the targets' script, and does not share far more words with the sources."""
    pairs = dataset.training[:: 1 + len(dataset.training) // PAIRS_CHECKED_FOR_LANGUAGE]
    source_text = " ".join(source for source, _ in pairs).lower()
    target_text = " ".join(target for _, target in pairs).lower()
    words = " ".join(sample).lower().split()
    in_sources = _count_words_in(words, source_text)
    in_targets = _count_words_in(words, target_text)
    # The sample is in the source language if the sources have over a quarter of its words, and over twice as many of
    # them as the targets have.
    if in_sources > len(words) / 4 and in_sources > 2 * in_targets:
        return False
    return script_of_text("".join(sample)) == script_of_text(target_text)


def _count_words_in(words: list[str], text: str) -> int:
    known = set(text.split())
    return sum(word in known for word in words)


def _without_validation_sentences(name: str, sentences: list[str], dataset: PairDataset) -> list[str]:
    """Leave out the sentences that are in the validation pairs, which are compared by their hashes."""
    # If the run is not validated on held-out pairs, its validation pairs are training pairs and need no protecting.
    held_out = fingerprints(dataset.validation if dataset.has_holdout else [])
    are_held_out = was_seen(sentences, held_out).tolist()
    kept = [
        sentence for sentence, is_held_out in zip(sentences, are_held_out, strict=True) if not is_held_out
    ]
    if not kept:
        raise InputError(
            Message(
                "Every sentence of {name} is in the validation pairs. Give {--mono} other text.", name=name
            )
        )
    return kept


def _describe_text(name: str, sentences: list[str], left_out: int, has_unread_sentences: bool) -> Message:
    parts = [
        Message(
            "{name}: {count:,} sentences to translate backwards, such as {example}",
            name=name,
            count=len(sentences),
            example=sentences[0][:EXAMPLE_CHARACTERS],
        )
    ]
    if left_out:
        parts.append(Message("Left out: {count:,} that are in the validation pairs.", count=left_out))
    if has_unread_sentences:
        parts.append(Message("Only the first {count:,} were read.", count=MAX_SENTENCES))
    return join(parts, " ")  # A space must follow the quoted sentence, even in a Chinese message.


class BackTranslation(PairGenerator):
    """This goes through the sentences in a shuffled order, and makes a source for each.

    `make_backward_decoder` returns the other direction of the model, with its weights as they are at that moment.
    """

    # Until this share of the run is done, the model learns from the real pairs alone.
    start_at_progress = 0.15

    def __init__(
        self, sentences: Sequence[str], make_backward_decoder: Callable[[], Decoder], seed: int
    ) -> None:
        self.sentences = sentences
        self.make_backward_decoder = make_backward_decoder
        self.order = np.random.default_rng(seed).permutation(len(sentences))
        tokenizer = make_backward_decoder().source_tokenizer
        sample = sentences[:: 1 + len(sentences) // SENTENCES_MEASURED]
        self.mean_tokens = sum(len(tokenizer.encode(sentence)) for sentence in sample) / len(sample)

    def generate(self, tokens: int, tokens_before: int, rng: np.random.Generator) -> list[SyntheticPair]:
        """Make pairs of about `tokens` target tokens, by translating the next sentences backwards.

        `tokens_before` is the sum of `tokens` over the earlier calls, and so tells which sentence is next.
        """
        first = int(tokens_before / self.mean_tokens)
        last = int((tokens_before + tokens) / self.mean_tokens)
        chosen = self.order.take(range(first, last + 1), mode="wrap")

        decoder = self.make_backward_decoder()
        tokenizer = decoder.source_tokenizer  # The backward model's source is the run's target language.
        encoded = (tokenizer.encode(self.sentences[index]) for index in chosen)
        short_enough = [ids for ids in encoded if len(ids) <= decoder.config.longest_source]
        backward_pairs = translate_into_pairs(decoder, short_enough)
        return [
            SyntheticPair(source=pair.target, target=pair.source, start=tokenizer.start)
            for pair in backward_pairs
        ]
