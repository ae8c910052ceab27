"""This module keeps a translator from forgetting while it is fine-tuned, without its old training data.

The method is pseudo-rehearsal. The model from before fine-tuning translates strings of random words, and the model in
training learns to give the same translations. A model that has both directions first turns those words into sentences,
by translating them there and back.

The words come from the model's *lexicon*, which lists the source words of its old data with their counts, and is kept
in its config. A `Decoder` here is a whole translator that works on token ids. A *piece* is an entry of its
vocabulary.
"""

import numpy as np

from whygrad.localize import paragraphs
from whygrad.localize.lexicon import Lexicon
from whygrad.tasks.translation.decoder import Decoder
from whygrad.tasks.translation.synthetic_pairs import (
    PairGenerator,
    SyntheticPair,
    count_target_tokens,
    translate_into_pairs,
)
from whygrad.text.tokenizers import SPACE, SPECIALS, Tokenizer

MIN_WORDS = 2  # in a random text
MAX_WORDS = 12
# A translation's length is not known beforehand, so pairs are made in a few rounds, until most of the tokens are there.
MAX_ROUNDS = 3
ACCEPTED_SHORTFALL = 0.25  # the share of the requested tokens that may be missing
GUESSED_TOKENS_PER_PAIR = 10.0  # target tokens, as assumed in the first round
MIN_TOKENS_PER_PAIR = 2.0  # a floor under the mean that the later rounds measure

# These are for a model with no lexicon, whose words are taken from its vocabulary.
MIN_WHOLE_WORDS = 50  # If no more pieces than this start a word, all alphabetic pieces are used.
# Single characters and longer pieces are two kinds. A kind is used only if it has more than `MIN_PIECES_OF_A_KIND`
# members, or if the vocabulary has fewer than `SMALL_VOCABULARY_PIECES` alphabetic pieces.
MIN_PIECES_OF_A_KIND = 200
SMALL_VOCABULARY_PIECES = 500
ZIPF_RANK_OFFSET = 10  # A word's frequency is taken to be 1 / (its rank + this).


class Rehearsal(PairGenerator):
    """This makes pairs with the model from before fine-tuning. `backward` is its other direction, if it has one."""

    def __init__(self, original: Decoder, backward: Decoder | None) -> None:
        self.original = original
        self.backward = backward
        lexicon = Lexicon.from_bytes(original.config.lexicon)
        # `entry.pairs` is the number of training pairs that had the word.
        frequencies = {word: float(entry.pairs) for word, entry in lexicon.items()}
        if not frequencies:
            frequencies = _guess_word_frequencies(original.source_tokenizer)
        self.words = np.array(list(frequencies), object)
        self.chances = np.array(list(frequencies.values())) / sum(frequencies.values())
        # `carries` lists what a model copies unchanged, such as numbers. It is empty if the model learned from single
        # words or strings of symbols, and not from prose.
        self.reads_prose = original.config.carries != ()

    def generate(self, tokens: int, tokens_before: int, rng: np.random.Generator) -> list[SyntheticPair]:
        """Make pairs of about `tokens` target tokens in all, from fresh random words. `tokens_before` is not needed."""
        pairs: list[SyntheticPair] = []
        tokens_per_pair = GUESSED_TOKENS_PER_PAIR
        for _ in range(MAX_ROUNDS):
            lacking = tokens - count_target_tokens(pairs)
            if lacking <= ACCEPTED_SHORTFALL * tokens:
                break
            pairs += self._make_pairs(int(lacking / tokens_per_pair) + 1, rng)
            tokens_per_pair = max(MIN_TOKENS_PER_PAIR, count_target_tokens(pairs) / max(1, len(pairs)))
        return pairs

    def draw_texts(self, count: int, rng: np.random.Generator) -> list[str]:
        """Return strings of random words, drawn by their frequencies, such as "The of cat you."

        For a multilingual model, each starts with a random language tag, such as >>fra<<.
        """
        lengths = rng.integers(MIN_WORDS, MAX_WORDS + 1, count)
        all_words = rng.choice(self.words, lengths.sum(), p=self.chances)
        words_by_text = np.split(all_words, np.cumsum(lengths)[:-1])
        possible_prefixes = [f"{tag} " for tag in self.original.source_tokenizer.tags] or [""]
        prefixes = rng.choice(possible_prefixes, count)
        join_words = _join_as_sentence if self.reads_prose else "".join
        return [
            prefix + join_words(words.tolist()) for prefix, words in zip(prefixes, words_by_text, strict=True)
        ]

    def _make_pairs(self, count: int, rng: np.random.Generator) -> list[SyntheticPair]:
        """Make about `count` pairs. With both directions, half of them are for each."""
        texts = self.draw_texts(count // 2 + 1 if self.backward else count, rng)
        sources = [self.original.source_tokenizer.encode(text) for text in texts]
        from_random_words = translate_into_pairs(self.original, sources, sample=True)
        if not self.backward:
            return from_random_words
        # Each translation reads more like a real sentence than its source did. So the random words' translations are
        # translated back, and those results forward again, and only these two later sets of pairs are kept.
        backward_pairs = translate_into_pairs(self.backward, _targets(from_random_words), sample=True)
        forward_pairs = translate_into_pairs(self.original, _targets(backward_pairs))
        return backward_pairs + forward_pairs


def _targets(pairs: list[SyntheticPair]) -> list[list[int]]:
    return [pair.target for pair in pairs]


def _join_as_sentence(words: list[str]) -> str:
    """Join words with a capital and a full stop, as the script has them."""
    text = paragraphs.join(words)
    full_stop = "." if paragraphs.space_after(text) else "。"
    return text[:1].upper() + text[1:] + full_stop


def _guess_word_frequencies(tokenizer: Tokenizer) -> dict[str, float]:
    """Take words from a vocabulary, and guess their frequencies by Zipf's law.

    A vocabulary lists its single characters from the commonest down, and its longer pieces likewise.
    """
    pieces = [piece for piece in tokenizer.pieces if piece.lstrip(SPACE).isalpha()]
    whole_words = [piece.lstrip(SPACE) for piece in pieces if _starts_a_word(piece)]
    words = whole_words if len(whole_words) > MIN_WHOLE_WORDS else pieces
    characters = [word for word in words if len(word) <= 1]
    longer_words = [word for word in words if len(word) > 1]

    frequencies = {}
    for ranking in characters, longer_words:
        if len(ranking) > MIN_PIECES_OF_A_KIND or len(pieces) < SMALL_VOCABULARY_PIECES:
            for rank, word in enumerate(ranking):
                frequencies[word] = 1 / (rank + ZIPF_RANK_OFFSET)
    # If no word was found, every piece but the special tokens is equally likely.
    return frequencies or dict.fromkeys(tokenizer.pieces[len(SPECIALS) :], 1.0)


def _starts_a_word(piece: str) -> bool:
    """Tell whether a piece can start a word: it has SentencePiece's space mark, or its script has no spaces."""
    return piece[0] == SPACE or not paragraphs.space_after(piece)
