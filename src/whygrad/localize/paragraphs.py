"""A model learns from sentences, so longer text is translated a sentence at a time."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from whygrad.text.tokenizers import UNSPACED

_CLOSERS = "”’」』）)»\"'"
# A run of marks is tried from its first only, or a long one would be read again from each.
_ENDING = re.compile(
    rf"[。！？；।؟]+[”’」』）)]*\s*|(?<![!?])[!?]++(?=[{UNSPACED}])"
    rf"|(?P<word>[\w.]{{0,12}}?)(?<![.!?…])[.!?…]++[{_CLOSERS}]*\s+"
)
# Before a full stop, these are more often an initial, an ordinal or an abbreviation than the end of a sentence.
_SHORT = re.compile(
    r"\w|\d{1,2}|[^\W\d]+(\.\w+)+|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Nr|No|Fig|Mme|Hr|Fr|vs|ca|bzw|etc"
)
_WEAKER = [re.compile(r"[，、：]\s*|[,;:.!?]\s+"), re.compile(r"\s+")]
_NO_SPACE_AFTER = re.compile(f"[{UNSPACED}][”’]?$")


def split(line: str, fits: Callable[[str], bool]) -> list[str]:
    """The line's sentences. One that is too long for the model is cut at clauses, or failing that at words."""
    cuts = [match.end() for match in _ENDING.finditer(line) if _ends_sentence(match)]
    sentences = (line[start:stop].strip() for start, stop in pairwise([0, *cuts, len(line)]))
    return [part for sentence in sentences if sentence for part in _shortened(sentence, fits)]


def join(sentences: Iterable[str]) -> str:
    parts, ending = [], ""
    for sentence in sentences:
        parts.append(space_after(ending) + sentence)
        ending = (ending + parts[-1])[-2:]
    return "".join(parts)


def space_after(text: str) -> str:
    return "" if not text or _NO_SPACE_AFTER.search(text[-2:]) else " "


def _ends_sentence(match: re.Match[str]) -> bool:
    if match["word"] is None:
        return True
    following = match.string[match.end() : match.end() + 1]
    abbreviated = match[0][len(match["word"])] == "." and _SHORT.fullmatch(match["word"])
    return not (abbreviated or following.islower())


def _shortened(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text]
    for pattern in _WEAKER:
        # Only the middle half is searched, so that both parts are much shorter.
        ends = [m.end() for m in pattern.finditer(text, len(text) // 4, len(text) * 3 // 4)]
        if ends:
            break
    middle = min(ends, key=lambda end: abs(2 * end - len(text)), default=len(text) // 2)
    halves = text[:middle].strip(), text[middle:].strip()
    return [part for half in halves if half for part in _shortened(half, fits)]
