"""A translator's languages, as LibreTranslate's clients name them."""

import re
from typing import Any

from babel import Locale
from babel.core import get_global

from whygrad.errors import InputError
from whygrad.tasks.translation.translator import Translator
from whygrad.text.languages import guess_language, language_code, script_of_language, script_of_text
from whygrad.text.tags import languages_of, tag_for

OWN_CODES = {"zt": "zh-hant", "pb": "pt-br", "zh-hans": "zh"}  # LibreTranslate's
ENGLISH = Locale("en")


class Languages:
    """Where a model does not know one of its languages, any code stands for it."""

    def __init__(self, translator: Translator) -> None:
        self.known = translator.languages
        # The second of two models has been given its tag, and the first would not know it.
        self.tags = () if translator.into_pivot else translator.source_tokenizer.tags
        self.source, self.target = self.known[0] or "source", self.known[1] or "target"
        self.targets = languages_of(self.tags)
        if not self.tags or (self.known[1] and not tag_for(self.target, self.tags)):
            self.targets.append(self.target)
        if script := translator.usage.script:
            self.targets.append("zh-Hant" if script == "Hans" else "zh-Hans")
        self.directions = [self]  # all that its model has

    def listed(self) -> list[dict[str, Any]]:
        return [
            named(code) | {"targets": self.targets if code == self.source else []}
            for code in dict.fromkeys([self.source, *self.targets])
        ]

    def usual_pair(self) -> dict[str, Any]:
        target = self.target if self.target in self.targets else self.targets[0]
        return {"source": named(self.source), "target": named(target)}

    def reads(self, code: str) -> bool:
        return not self.known[0] or _stands_for(code, self.source)

    def knows(self, source: str) -> bool:
        return _stands_for(source, self.source)

    def writes(self, target: str) -> bool:
        return any(_stands_for(target, code) for code in self.targets)

    def prefix(self, source: str, target: str) -> str | None:
        """What the model needs before a text: a tag, or "". None if the text is in the target language already."""
        source, target = OWN_CODES.get(source, source), OWN_CODES.get(target, target)
        offered = self.knows(source), self.writes(target)
        if source == target and sum(offered) == 1:  # A model with it on both sides rewrites the text.
            return None
        if self.reads(source):
            if tag := tag_for(target, self.tags):
                return f"{tag} "
            if target == self.target or offered[1] or not (self.tags or self.known[1]):
                return ""
        known = " and ".join(f"{way.source} to {', '.join(way.targets)}" for way in self.directions)
        raise InputError(f"{source} to {target} is not supported. This model translates {known}.")

    def detect(self, text: str) -> dict[str, Any]:
        """By script and common words. The confidence says which of those decided, and is no probability."""
        ours, beyond_ascii = script_of_language(_base(self.source)), re.sub(r"[\0-\x7f]", "", text)
        if ours and script_of_text(beyond_ascii) == ours != "LATIN":
            text = beyond_ascii  # Latin names and terms are common in any language.
        script, guess = script_of_text(text), guess_language(text)
        offered = dict.fromkeys(map(_base, [self.source, *self.targets]))
        # English is told by its words and Japanese by its kana. Any other guess is only the script's.
        if guess and (guess in (*offered, "en", "ja") or script != ours):
            return {"confidence": 90.0, "language": guess}
        fitting = [code for code in offered if script and script_of_language(code) == script]
        if script and not ours:
            fitting.insert(0, self.source)
        if fitting:
            return {"confidence": 60.0 if len(fitting) == 1 else 30.0, "language": fitting[0]}
        other = _commonest(script)
        return {"confidence": 30.0 if other else 0.0, "language": other or self.source}


def named(code: str) -> dict[str, Any]:
    base, *variety = code.split("-")
    details = [ENGLISH.scripts.get(part) or ENGLISH.territories.get(part, part) for part in variety]
    return {"code": code, "name": ENGLISH.languages.get(base, base) + "".join(f" ({d})" for d in details)}


def _stands_for(given: str, known: str) -> bool:
    return given.lower() == known.lower() or language_code(given) == _base(known)


def _base(code: str) -> str:
    return code.partition("-")[0]


def _commonest(script: str | None) -> str | None:
    """CYRILLIC → ru. None for letters that belong to no language, such as those of mathematics."""
    if not (code := next((code for code, name in ENGLISH.scripts.items() if name.upper() == script), None)):
        return None
    return get_global("likely_subtags").get(f"und_{code}", "en").partition("_")[0]
