"""What to protect in a model's input: measured on its corpus, or else guessed from its vocabulary."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from whygrad.localize.protected import KINDS, Finder, find_word, is_script
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.languages import guess_language, script_of_language, script_of_text
from whygrad.text.published_tokenizers import MarianSubwords
from whygrad.text.tokenizers import SPACE, UNSPACED, Tokenizer

SAMPLE = 3000
_WORDY = re.compile(rf"[^\W\d_]{{2}}|[{UNSPACED}\uac00-\ud7af]")


def finder_of(usage: TranslatorConfig, tokens: Tokenizer | None = None) -> Finder:
    if usage.carries is None and tokens:
        usage = _guessed(usage, tokens)
    return Finder(usage.carries or (), usage.scripts, usage.source_language, usage.target_language)


def surveyed(usage: TranslatorConfig, pairs: Sequence[tuple[str, str]]) -> TranslatorConfig:
    """A kind is protected unless this corpus's targets change it, as one that spells numbers out does."""
    pairs = pairs[:: 1 + len(pairs) // SAMPLE]
    sources = [source for source, _ in pairs]
    usage = _for_prose(usage, sources)
    finder, found, kept, worded = finder_of(usage), Counter[str](), Counter[str](), 0
    for source, target in pairs:
        for start, stop, item in reversed(finder.items(source)):
            source = source[:start] + source[stop:]
            if item.kind != "foreign" or not re.search(f"[{UNSPACED}]", target):
                found[item.kind] += not item.familiar
                kept[item.kind] += not item.familiar and bool(find_word(item.written, target))
        worded += bool(_WORDY.search(source))
    if worded < len(pairs) / 2 or is_word_list(sources) or is_word_list([target for _, target in pairs]):
        return replace(usage, carries=(), scripts=())
    changed = [kind for kind in found if found[kind] >= max(20, len(pairs) / 20, 3 * kept[kind])]
    return replace(usage, carries=tuple(kind for kind in usage.carries or () if kind not in changed))


def is_word_list(texts: Sequence[str]) -> bool:
    return sum(not re.search(f"[ {UNSPACED}]", text) for text in texts) > 0.9 * len(texts)


def _guessed(usage: TranslatorConfig, tokens: Tokenizer) -> TranslatorConfig:
    """A model of letters, digits or sounds has next to no words among its tokens."""
    pieces = (tokens.cutter if isinstance(tokens, MarianSubwords) else tokens).pieces
    words = [piece.strip(SPACE) for piece in pieces if not piece.startswith("<") and _WORDY.search(piece)]
    if len(words) < (20 if usage.source_language else 100):
        return replace(usage, carries=())
    return _for_prose(usage, words[:: 1 + len(words) // 200])


def _for_prose(usage: TranslatorConfig, texts: Sequence[str]) -> TranslatorConfig:
    """A script is the source's own if its language is known for it, or if many of the texts are mainly in it."""
    language = (usage.source_language or "").partition("-")[0]
    counts = Counter(filter(None, map(script_of_text, texts)))
    scripts = {name for name, count in counts.items() if count >= 0.15 * counts.total()}
    scripts |= set(filter(None, [language and script_of_language(language)]))
    if "CJK" in scripts:
        is_japanese = "ja" in (language, guess_language("".join(texts)))
        scripts = scripts - {"CJK"} | ({"HAN", "HIRAGANA", "KATAKANA"} if is_japanese else {"HAN"})
    if scripts and all(map(is_script, scripts)):
        return replace(usage, carries=KINDS, scripts=tuple(sorted(scripts)))
    return replace(usage, carries=tuple(kind for kind in KINDS if kind != "foreign"), scripts=())
