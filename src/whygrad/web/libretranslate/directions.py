"""This module chooses which of a translator's directions serves a request to the LibreTranslate-compatible API.

A direction is a source and a target language. A model that was trained both ways has two. A *script* of Chinese is
simplified (Hans) or traditional (Hant).
"""

import copy
from dataclasses import replace
from typing import NamedTuple

from whygrad.tasks.translation.translator import Translator
from whygrad.text.folding import chinese_script_of
from whygrad.web.libretranslate.batcher import Batcher
from whygrad.web.libretranslate.languages import Languages, standard_code
from whygrad.web.server.replies import Json


class Direction(NamedTuple):
    """One direction of the translator, with the queue of its requests."""

    batcher: Batcher
    languages: Languages


class Directions:
    """This holds the translator in each of its directions, and in each script of Chinese that has been asked for."""

    def __init__(self, translator: Translator) -> None:
        self._translators = [translator]
        reverse = translator.config.reverse
        # A model that rewrites text in one language has the same direction both ways, so it needs no second.
        if reverse and reverse.source_language != reverse.target_language:
            self._translators.append(translator.towards(reverse.source_language, reverse.target_language))
        self._languages = [Languages(each) for each in self._translators]
        for languages in self._languages:  # Each lists all the directions when it refuses a request.
            languages.all_directions = self._languages
        self._opened: dict[tuple[int, str | None], Direction] = {}  # by index and script
        self.default = self._open(index=0, script=None)

    def choose(self, source: str, target: str) -> Direction:
        """Return the direction that writes the target language; failing that, the one that reads the source."""

        def suitability(index: int) -> tuple[bool, bool]:
            languages = self._languages[index]
            return languages.is_target(standard_code(target)), languages.is_source(standard_code(source))

        best = max(range(len(self._languages)), key=suitability)
        # Both forms of the code are tried. LibreTranslate's "zt" shows its script only once standardised to "zh-hant",
        # while "zh-Hans" loses its script when standardised to "zh".
        script = chinese_script_of(standard_code(target)) or chinese_script_of(target)
        return self._open(best, script)

    def list_languages(self) -> list[Json]:
        """Return the answer to /languages: each language once, with those that can be translated from first."""
        entries = []
        for languages in self._languages:
            entries += languages.list_languages()
        entries.sort(key=lambda entry: not entry["targets"])
        entry_by_code: dict[str, Json] = {}
        for entry in entries:
            entry_by_code.setdefault(entry["code"], entry)
        return list(entry_by_code.values())

    def _open(self, index: int, script: str | None) -> Direction:
        """Return the direction with this index, set to write that script; or with None, the model's own."""
        if (index, script) not in self._opened:
            translator = copy.copy(self._translators[index])
            translator.config = replace(translator.config, script=script or translator.config.script)
            self._opened[index, script] = Direction(Batcher(translator), self._languages[index])
        return self._opened[index, script]
