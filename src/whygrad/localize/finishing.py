"""From a translation with marks to its parts: words, items and codes, spaced and spelled to suit each other."""

from dataclasses import replace

import regex

from whygrad.localize.marks import FIRST, MARKS, Sentence
from whygrad.localize.passages import Code
from whygrad.localize.protected import Item
from whygrad.localize.segmentation import Codes

_PART = regex.compile(f"([{MARKS}])")
_ARTICLE = regex.compile(r"\b([Aa])n? $")
_TAKES_AN = regex.compile(
    r"(?i)(?!eu|uni|us[eu]|ut[ei]|one\b)[aeiou]|hour|honest|8|1[18]\b|(?-i:[FHLMNRSX][A-Z\d]{1,2}\b)"
)
_ENDED = regex.compile(r"[.!?。！？…;；।؟][\p{Pe}\p{Pf}\"']*$")


def without_added_stop(sentence: Sentence, text: str) -> str:
    """A model of sentences ends a heading or a label with a full stop too."""
    is_added = (
        text.endswith((".", "。"))
        and not _ENDED.search(sentence.text)
        and not regex.search(r"\.\w?\.$", text)
    )
    if not is_added:
        return text
    return text[:-1] + (":" if text[-1] == "." else "：") * sentence.text.endswith((":", "："))


def parts_of(text: str, items: list[Item], codes: Codes) -> list[str | Code | Item]:
    parts: list[str | Code | Item] = []
    end = 0
    for offset, code in [*codes, (len(text), None)]:
        for n, piece in enumerate(_PART.split(text[end:offset]) if items else [text[end:offset]]):
            is_item = n % 2 and ord(piece) - FIRST < len(items)
            parts += [items[ord(piece) - FIRST]] if is_item else [piece] * bool(piece)
        parts += [code] if code else []
        end = max(end, offset)
    return parts


def fitted(
    parts: list[str | Code | Item], sentence: Sentence, language: str | None
) -> list[str | Code | Item]:
    """No item runs into a word unless the source's did; a term starts a sentence with a capital; a or an."""
    words = [n for n, part in enumerate(parts) if not isinstance(part, Code)]
    spaces = {}
    for place, n in enumerate(words):
        if not isinstance(item := parts[n], Item):
            continue
        before = parts[words[place - 1]] if place else ""
        after = parts[words[place + 1]] if place + 1 < len(words) else ""
        starts_sentence = not place and len(words) > 1 and not sentence.original[0].islower()
        if item.kind == "term" and starts_sentence and item.written.islower():
            parts[n] = replace(item, written=item.written[0].upper() + item.written[1:])
        if language == "en" and isinstance(before, str) and place and item.written[:1].isalnum():
            parts[words[place - 1]] = _ARTICLE.sub(
                r"\1n " if _TAKES_AN.match(item.written) else r"\1 ", before
            )
        if isinstance(before, Item):
            spaces[n] = not regex.search(f"[{MARKS}]{{2}}", sentence.text)
        else:
            spaces[n] = bool(regex.match(r"\p{LC}", str(before)[-1:])) and not regex.search(
                rf"\p{{LC}}[{MARKS}]", sentence.text
            )
        if isinstance(after, str) and regex.match(r"\p{LC}", after) and item.role != "number":
            spaces[words[place + 1]] = not regex.search(rf"[{MARKS}]\p{{LC}}", sentence.text)
    return [one for n, part in enumerate(parts) for one in ([" ", part] if spaces.get(n) else [part])]
