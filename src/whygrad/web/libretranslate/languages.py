"""This module matches the language codes that LibreTranslate's clients send against a translator's own languages.

For example, a client that asks for "zt" means traditional Chinese, zh-Hant, which a multilingual model writes if its
input starts with the *tag* >>cmn_Hant<<.

The module also detects a text's language, for requests whose source is "auto". A *script* is a writing system.
Detection goes by Unicode's names for them, such as "LATIN" and "CJK". Within a language code, a script has four
letters: Hans is simplified Chinese, and Hant traditional.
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
        # Two models may be chained through a pivot language, as in zh → en → fr. The second has then been given its
        # tag already, and the first would not know it, so a client has no tags to choose from.
        is_chained = bool(translator.into_pivot)
        self.tags = () if is_chained else translator.source_tokenizer.tags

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

    def accepts_source(self, code: str) -> bool:
        """Tell whether this is the model's source language, or whether the model takes any, not knowing its own."""
        return not self.knows_source or self.is_source(code)

    def check_supported(self, source: str, target: str) -> None:
        """Raise an error if the model cannot serve this pair of languages."""
        self.prefix_for(source, target)

    def prefix_for(self, source: str, target: str) -> str | None:
        """Return what the model needs before a text: a tag, or "". Return None if there is nothing to translate.

        A zh → en model, for example, gives "" for zh to en, None for zh to zh and for en to en, and an error for fr to
        fr. A model that rewrites English as English gives "" for en to en, so it is still run.
        """
        source = standard_code(source)
        target = standard_code(target)
        is_only_read_or_only_written = self.is_source(source) != self.is_target(target)
        if source == target and is_only_read_or_only_written:
            return None
        if self.accepts_source(source):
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
        model_source_script = script_of_language(_base_code(self.source))
        # Latin names and terms are common in any language, so they do not count against the source's own script:
        # if the text's other letters are in that script, only they are judged.
        # For a model that reads Chinese, "安装 Windows Server" is judged by "安装".
        non_ascii = "".join(character for character in text if not character.isascii())
        if model_source_script not in (None, "LATIN") and script_of_text(non_ascii) == model_source_script:
            text = non_ascii
        text_script = script_of_text(text)
        model_codes = list(dict.fromkeys(_base_code(code) for code in [self.source, *self.targets]))

        # English is told by its words and Japanese by its kana. Any other guess only goes by the script, so it is
        # accepted only if it is one of the model's languages, or if the text is not in the source's script. So a
        # model that reads Japanese does not take a text that is all kanji for Chinese.
        guess = guess_language(text)
        if guess and (guess in (*model_codes, "en", "ja") or text_script != model_source_script):
            return Detection(CONFIDENCE_OF_GUESS, guess)
        if not text_script:  # The text has no letters.
            return Detection(0.0, self.source)

        codes_in_script = [code for code in model_codes if script_of_language(code) == text_script]
        if not model_source_script:  # A language whose script is not known may be written in any.
            codes_in_script.insert(0, self.source)
        if codes_in_script:
            confidence = (
                CONFIDENCE_OF_OWN_SCRIPT if len(codes_in_script) == 1 else CONFIDENCE_OF_SHARED_SCRIPT
            )
            return Detection(confidence, codes_in_script[0])
        commonest = _commonest_language(text_script)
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
    """Tell whether a client's code names the model's language `own`, in any script or region: zh-TW names zh."""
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
