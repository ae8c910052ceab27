"""Which of a translator's directions serves a request to the API."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

from whygrad.tasks.translation.translator import Translator
from whygrad.text.folding import script_named
from whygrad.web.batcher import Batcher
from whygrad.web.languages import OWN_CODES, Languages


class Way(NamedTuple):
    batcher: Batcher
    languages: Languages


class Ways:
    """A translator in each of its directions, and in each script of Chinese that it is asked for."""

    def __init__(self, translator: Translator) -> None:
        self._translators, self._ways = [translator], dict[tuple[int, str | None], Way]()
        if (back := translator.usage.reverse) and back.source_language != back.target_language:
            self._translators.append(translator.towards(back.source_language, back.target_language))
        self._languages = [Languages(one) for one in self._translators]
        for languages in self._languages:
            languages.directions = self._languages
        self.usual = self._way(0, None)

    def of(self, asked: Any) -> Way:
        """For a request with a `source` and a `target`. The target decides, and else the source."""
        source, target = (OWN_CODES.get(code, code) for code in (asked.source, asked.target))
        fits = [(one.writes(target), one.knows(source)) for one in self._languages]
        return self._way(fits.index(max(fits)), script_named(target) or script_named(asked.target))

    def listed(self) -> list[dict[str, Any]]:
        entries = sorted(
            (entry for one in self._languages for entry in one.listed()), key=lambda e: not e["targets"]
        )
        return [
            entry for n, entry in enumerate(entries) if all(entry["code"] != e["code"] for e in entries[:n])
        ]

    def _way(self, number: int, script: str | None) -> Way:
        if (number, script) not in self._ways:
            translator = copy.copy(self._translators[number])
            translator.usage = replace(translator.usage, script=script or translator.usage.script)
            self._ways[number, script] = Way(Batcher(translator), self._languages[number])
        return self._ways[number, script]
