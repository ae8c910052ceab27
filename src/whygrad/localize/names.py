"""Names and acronyms in the source's own script, which a model would spell its own way: JSON as ASON."""

import regex

from whygrad.localize.lexicon import Lexicon
from whygrad.localize.protected import Finder, Found, Item
from whygrad.text.languages import script_of_language

CAPITALISES_NOUNS = ("de", "lb")
_ACRONYM = r"(?<![\w'’])\p{Lu}{2,}+(?:[-:/]\p{Lu}{2,}+)*(?![\w'’])"
_NAME = (
    r"(?<=\p{Ll}{2},? [\"“'‘]?)(?<!\p{Lu}\p{Ll}* )\p{Lu}\p{Ll}++(?![\w'’])"  # after a word in small letters
)
_ACRONYMS, _BOTH = regex.compile(_ACRONYM), regex.compile(f"{_ACRONYM}|{_NAME}")


def has_names(finder: Finder) -> bool:
    """Whether a name can stay as it is in the target language."""
    scripts = {script_of_language(code or "") for code in (finder.source, finder.target)}
    return "code" in finder.kinds and scripts in ({"LATIN"}, {"CYRILLIC"})


def with_names(text: str, found: Found, lexicon: Lexicon, language: str | None) -> Found:
    """Those that the corpus lacks, or that its translators copied."""
    pattern = _ACRONYMS if language in CAPITALISES_NOUNS else _BOTH
    names = [] if text.isupper() else list(pattern.finditer(text))
    taken = {place for start, stop, _ in found for place in range(start, stop)} if names else set()
    for name in names:
        entries = ((word, lexicon[word]) for word in lexicon.words(name[0]))
        is_copied = all(
            not pairs or known.get(word, 0) >= max(known.values(), default=1)
            for word, (pairs, known) in entries
        )
        if is_copied and taken.isdisjoint(range(*name.span())):
            found = [*found, (name.start(), name.end(), Item("name", name[0], name[0], familiar=True))]
    return sorted(found, key=lambda one: one[0]) if names else found
