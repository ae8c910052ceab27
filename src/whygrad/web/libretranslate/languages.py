"""This module matches the language codes that LibreTranslate's clients send against a translator's own languages.

It also detects a text's language, for requests whose source is "auto". A *script* is a writing system, such as Latin
or Cyrillic, or for Chinese, simplified (Hans) or traditional (Hant).
"""

from typing import NamedTuple

from babel import Locale
from babel.core import get_global

from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, in_context, join
from whygrad.tasks.translation.translator import Translator
from whygrad.text.languages import guess_language, language_code, script_of_language, script_of_text
from whygrad.text.tags import languages_of, tag_for
from whygrad.web.server.replies import Json

# These map LibreTranslate's own codes to the ones that whygrad uses.
STANDARD_CODES = {"zt": "zh-hant", "pb": "pt-br", "zh-hans": "zh"}
ENGLISH = Locale("en")  # in which languages are named

# A detection's confidence is not a probability. It only says which kind of evidence decided.
CONFIDENCE_OF_GUESS = 90.0  # `guess_language` named the language.
CONFIDENCE_OF_OWN_SCRIPT = 60.0  # Just one of the model's languages is written in the text's script.
CONFIDENCE_OF_SHARED_SCRIPT = 30.0  # Other languages are written in it too.


class Detection(NamedTuple):
    """The language that a text is taken to be in."""

    confidence: float  # from 0 to 100
    language: str


class Languages:
    """This class knows the languages of one direction of a translator: its source, and the targets for that.

    A model may not know what its languages are. They are then listed as "source" and "target", and any code is taken.
    """

    def __init__(self, translator: Translator) -> None:
        source, target = translator.languages
        self.knows_source = bool(source)
        self.knows_target = bool(target)
        self.source = source or "source"
        self.target = target or "target"
        # A multilingual model reads a tag, such as >>fra<<, that says which language to write. When two models are
        # chained through a pivot language, the second has been given its tag already, and the first would not know it.
        # `into_pivot` is the first of such a pair.
        self.tags = () if translator.into_pivot else translator.source_tokenizer.tags

        self.targets = languages_of(self.tags)
        # A model with tags may also have a default target, which it writes when it is given no tag.
        has_untagged_target = self.knows_target and not tag_for(self.target, self.tags)
        if not self.tags or has_untagged_target:
            self.targets.append(self.target)
        # If the configuration names a script of Chinese for the output, the other script is offered too.
        script = translator.config.script
        if script:
            self.targets.append("zh-Hant" if script == "Hans" else "zh-Hans")
        # The class `Directions` replaces this with all of the model's directions, for an error message that lists them.
        self.all_directions = [self]

    def list_languages(self) -> list[Json]:
        """Return each language's code and name, and the languages that it can be translated to."""
        entries = []
        for code in dict.fromkeys([self.source, *self.targets]):
            targets = self.targets if code == self.source else []
            entries.append(_describe_language(code) | {"targets": targets})
        return entries

    def default_pair(self) -> Json:
        """Return the source and the target that a client should offer first."""
        target = self.target if self.target in self.targets else self.targets[0]
        return {"source": _describe_language(self.source), "target": _describe_language(target)}

    def is_source(self, code: str) -> bool:
        return _is_same_language(code, self.source)

    def is_target(self, code: str) -> bool:
        return any(_is_same_language(code, target) for target in self.targets)

    def reads(self, code: str) -> bool:
        """Tell whether a text in this language may be given to the model."""
        return not self.knows_source or self.is_source(code)

    def check_supported(self, source: str, target: str) -> None:
        """Raise an error if the model cannot serve this pair of languages."""
        self.prefix_for(source, target)

    def prefix_for(self, source: str, target: str) -> str | None:
        """Return what the model needs before a text: a tag, or "". Return None if there is nothing to translate.

        There is nothing to translate if the source and the target are the same language, and the model either reads
        or writes that language. A model that does both rewrites the text, so it is still run.
        """
        source = standard_code(source)
        target = standard_code(target)
        is_on_one_side = self.is_source(source) != self.is_target(target)
        if source == target and is_on_one_side:
            return None
        if self.reads(source):
            tag = tag_for(target, self.tags)
            if tag:
                return f"{tag} "
            takes_any_target = not self.tags and not self.knows_target
            if target == self.target or self.is_target(target) or takes_any_target:
                return ""
        raise InputError(
            Message(
                "{source} to {target} is not supported. This model translates {directions}.",
                source=source,
                target=target,
                directions=self._describe_directions(),
            )
        )

    def _describe_directions(self) -> Message:
        """Say what the model translates, such as "zh to en and en to zh, zh-Hant"."""
        phrases = []
        for direction in self.all_directions:
            targets = join(direction.targets, LIST_COMMA)
            phrases.append(
                in_context(
                    "supported languages", "{source} to {targets}", source=direction.source, targets=targets
                )
            )
        return join(phrases, in_context("supported languages", " and "))

    def detect(self, text: str) -> Detection:
        """Guess a text's language, from its script and its common words. In doubt, prefer the model's own."""
        source_script = script_of_language(_base_code(self.source))
        # Latin names and terms are common in any language, so they do not count against the source's own script:
        # if the text's other letters are in that script, only they are judged.
        non_ascii = "".join(character for character in text if not character.isascii())
        if source_script not in (None, "LATIN") and script_of_text(non_ascii) == source_script:
            text = non_ascii
        script = script_of_text(text)
        own_codes = list(dict.fromkeys(_base_code(code) for code in [self.source, *self.targets]))

        # English is told by its words and Japanese by its kana. Any other guess only goes by the script, so it is
        # accepted only if it is one of the model's languages, or if the text is not in the source's script.
        guess = guess_language(text)
        if guess and (guess in (*own_codes, "en", "ja") or script != source_script):
            return Detection(CONFIDENCE_OF_GUESS, guess)
        if not script:
            return Detection(0.0, self.source)

        fitting = [code for code in own_codes if script_of_language(code) == script]
        if not source_script:  # A language whose script is not known may be written in any.
            fitting.insert(0, self.source)
        if fitting:
            confidence = CONFIDENCE_OF_OWN_SCRIPT if len(fitting) == 1 else CONFIDENCE_OF_SHARED_SCRIPT
            return Detection(confidence, fitting[0])
        commonest = _commonest_language(script)
        return Detection(CONFIDENCE_OF_SHARED_SCRIPT, commonest) if commonest else Detection(0.0, self.source)


def standard_code(code: str) -> str:
    """Return the usual form of a code that a client has sent, such as zh-hant for zt."""
    return STANDARD_CODES.get(code, code)


def _describe_language(code: str) -> Json:
    """Return a code with its name in English, such as "Chinese (Traditional)" for zh-Hant."""
    base, *subtags = code.split("-")
    name = ENGLISH.languages.get(base, base)
    for subtag in subtags:
        variety = ENGLISH.scripts.get(subtag) or ENGLISH.territories.get(subtag, subtag)
        name += f" ({variety})"
    return {"code": code, "name": name}


def _is_same_language(given: str, own: str) -> bool:
    """Tell whether a client's code names one of the model's languages, in any script or region."""
    return given.lower() == own.lower() or language_code(given) == _base_code(own)


def _base_code(code: str) -> str:
    """Return a code without its script or region: zh for zh-Hant."""
    return code.partition("-")[0]


def _commonest_language(script: str) -> str | None:
    """Return a script's commonest language, such as ru for CYRILLIC. Return None if Babel does not know the script."""
    for script_code, name in ENGLISH.scripts.items():
        if name.upper() == script:
            likely_locale = get_global("likely_subtags").get(f"und_{script_code}", "en")  # such as ru_Cyrl_RU
            return likely_locale.partition("_")[0]
    return None
