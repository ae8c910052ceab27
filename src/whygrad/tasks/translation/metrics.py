"""This module measures how close translations are to their references, with sacreBLEU's BLEU and chrF."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics import BLEU, CHRF

from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.text.tokenizers import UNSPACED

BLEU_TOKENIZERS = ("13a", "intl", "zh", "char", "none")  # sacreBLEU's names for its ways of cutting words
SAMPLED_REFERENCES = 2000  # the number of references that are read to choose a tokenizer
# A text counts as written without spaces if at least this share of its characters is in a script that has none.
MIN_UNSPACED_SHARE = 0.2
# The tokenizer "zh" is chosen only if no more than this share of those characters is of another script than Chinese.
MAX_NON_CHINESE_SHARE = 0.1
_THAI_TO_KHMER_OR_KANA = "[\u0e00-\u17ff\u3040-\u30ff]"


@dataclass(frozen=True)
class TranslationScores:
    """These are the scores of a corpus of translations."""

    bleu: float  # from 0 to 100
    chrf: float  # from 0 to 100
    exact: float  # the share of translations that equal their reference
    signature: str  # BLEU's settings, to quote with the figure


class TranslationScorer:
    """This scores translations against one list of references, which it prepares only once."""

    def __init__(self, references: Sequence[str], tokenize: str | None = None) -> None:
        """`tokenize` is one of BLEU_TOKENIZERS. By default it is chosen to suit the references' script."""
        if tokenize not in (None, *BLEU_TOKENIZERS):
            raise InputError(
                Message(
                    "{--tokenize} must be one of {choices}; not {given!r}.",
                    choices=join(BLEU_TOKENIZERS, LIST_COMMA),
                    given=tokenize,
                )
            )
        self.references = [reference.strip() for reference in references]
        tokenize = tokenize or _choose_tokenizer(references)
        # `force` silences sacreBLEU's warning about text that looks tokenised already.
        self.bleu = BLEU(tokenize=tokenize, force=True, references=[self.references])
        self.chrf = CHRF(references=[self.references])

    def __call__(self, translations: Sequence[str]) -> TranslationScores:
        """Score translations, one for each reference."""
        pairs = zip(translations, self.references, strict=True)
        exact_count = sum(translation == reference for translation, reference in pairs)
        return TranslationScores(
            bleu=self.bleu.corpus_score(translations, None).score,
            chrf=self.chrf.corpus_score(translations, None).score,
            exact=exact_count / len(translations),
            signature=str(self.bleu.get_signature()),
        )

    def sentence_chrf(self, translation: str, reference: str) -> float:
        return self.chrf.sentence_score(translation, [reference]).score


def _choose_tokenizer(references: Sequence[str]) -> str:
    """Choose how BLEU cuts words, which matters for a script that has no spaces.

    Chinese has a tokenizer of its own. Other such scripts are cut into characters, even Japanese, whose tokenizer would
    need a dictionary.
    """
    text = "".join(references[:SAMPLED_REFERENCES])
    unspaced_count = len(re.findall(f"[{UNSPACED}]", text))
    if not text or unspaced_count < MIN_UNSPACED_SHARE * len(text):
        return "13a"  # sacreBLEU's default, for languages with spaces
    non_chinese_count = len(re.findall(_THAI_TO_KHMER_OR_KANA, text))
    return "char" if non_chinese_count > MAX_NON_CHINESE_SHARE * unspaced_count else "zh"
