"""This module reduces a language's many tags and names to one code, and tells what script a text is in.

A *code* is bare, such as "zh". A *tag* may add a script and a region, as zh-Hant-TW does. A *script* is named here
by the first word of its letters' Unicode names, such as "LATIN" or "CJK". The facts about languages come from the
Unicode CLDR, through Babel.
"""

import re
import unicodedata
from collections import Counter
from functools import cache, lru_cache

from babel import Locale
from babel.core import get_global

# A language is recognised by its name in any of these locales. If one name means two languages, the later wins.
NAMING_LOCALES = ["it", "pt", "ru", "ko", "ja", "es", "fr", "de", "nl", "zh_Hant", "zh", "en"]
INFORMAL_NAMES = {
    "zh": "cn chs cht mandarin 汉语 漢語 华语 華語 普通话 国语 國語 简体 繁体 簡體 繁體 简中 繁中",
    "ja": "jp",
    "ko": "kr",
}
# The parts of a name that only narrow the language down.
QUALIFIER = re.compile(
    r"""
      \(.*\)                                                    # English (US)
    | @[a-z]+$                                                  # sr@latin
    | \b(simplified|traditional|american|british|brazilian)\b   # Simplified Chinese
    | (简体|繁体|簡體|繁體)(?=中文)                             # the same in Chinese: 简体中文
    """,
    re.VERBOSE,
)
# A code with up to two scripts or regions after it, in lower case: "zh", "zh_cn", "zh hant tw", "es-419".
LOOSE_TAG = re.compile(r"(?P<code>[a-z]{2,3})([-_ ]([a-z]{4}|[a-z]{2}|\d{3})){0,2}")
# A tag with its parts in the standard order: "zh-Hant-TW", "sr_RS@latin".
STANDARD_TAG = re.compile(
    r"[a-z]{2,3}(?:[-_](?P<script>[a-z]{4}))?(?:[-_](?P<region>[a-z]{2}|\d{3}))?(?P<modifier>@[a-z]+)?",
    re.IGNORECASE,
)

# The CLDR names scripts by their four-letter codes in ISO 15924.
SCRIPT_OF_ISO_15924 = {
    "Latn": "LATIN",
    "Cyrl": "CYRILLIC",
    "Grek": "GREEK",
    "Arab": "ARABIC",
    "Hebr": "HEBREW",
    "Deva": "DEVANAGARI",
    "Thai": "THAI",
    "Hans": "CJK",
    "Hant": "CJK",
    "Jpan": "CJK",
    "Kore": "HANGUL",
}
# The scripts that are enough to tell a text's language. `guess_language` first checks CJK text for Japanese kana.
LANGUAGE_OF_SCRIPT = {"CJK": "zh", "HANGUL": "ko", "GREEK": "el", "HEBREW": "he", "THAI": "th"}
CJK_WEIGHT = 3  # A Chinese or Japanese character says more than a letter, and counts as this many.
MIN_KANA_PER_HAN = 0.1  # A text with more kana than this for each Chinese character is Japanese.

ENGLISH_STOP_WORDS = re.compile(
    r"\b(the|and|you|your|that|this|with|what|have|are|she|his|it|not|they|from|of)\b"
)
# A text is English if it has enough different stop words, and if stop words are a large enough share of its words.
MIN_DISTINCT_STOP_WORDS = 3
MIN_STOP_WORD_SHARE = 0.06


@lru_cache
def language_code(name: str) -> str | None:
    """Return the code of a language: "zh" for zh-CN, zh_cn, cmn, Chinese or 中文. Return None for anything else."""
    name = unicodedata.normalize("NFKC", name).casefold()
    name = QUALIFIER.sub("", name).strip(" ,.")
    codes = _codes_by_name()
    if name in codes:
        return codes[name]
    tag = LOOSE_TAG.fullmatch(name)
    return codes.get(tag["code"]) if tag else None


def normalize_tag(name: str) -> str:
    """Spell a language tag in one way, which is that of gettext's catalogues.

    The region is kept only if it is not the usual one: de-DE is "de", and pt-br is "pt_BR". The script is dropped,
    but an unusual one is first replaced by the region that writes it: zh-Hant is "zh_TW".
    """
    code = language_code(name)
    tag = STANDARD_TAG.fullmatch(name)
    if not (code and tag):
        return code or name
    likely_subtags = get_global("likely_subtags")  # such as {"zh": "zh_Hans_CN", "zh_Hant": "zh_Hant_TW"}
    usual_script = usual_region = ""
    if code in likely_subtags:
        _, usual_script, usual_region = likely_subtags[code].split("_")
    if code == "pt":
        usual_region = "PT"  # In gettext, plain pt is Portugal's, though the CLDR says Brazil's.
    script = (tag["script"] or usual_script).title()
    region = (tag["region"] or "").upper()
    if script != usual_script and not region:
        likely_tag = likely_subtags.get(f"{code}_{script}")
        # If no region is known to write the script, the script itself takes the region's place.
        region = likely_tag.split("_")[-1] if likely_tag else script
    modifier = (tag["modifier"] or "").lower()
    if region in ("", usual_region):
        return code + modifier
    return f"{code}_{region}{modifier}"


def script_of_language(code: str) -> str | None:
    """Return the script that a language is usually written in, or None if it is not in `SCRIPT_OF_ISO_15924`."""
    likely_tag = get_global("likely_subtags").get(code)  # such as "ru_Cyrl_RU"
    if likely_tag is None:
        return None
    return SCRIPT_OF_ISO_15924.get(likely_tag.split("_")[1])


def script_of_text(text: str) -> str | None:
    """Return the script that most of a text is written in, or None if it has no letters."""
    letters = _count_letters_by_script(text)
    letters["CJK"] = CJK_WEIGHT * (letters["CJK"] + letters["HIRAGANA"] + letters["KATAKANA"])
    script, count = letters.most_common(1)[0]
    return script if count else None


def guess_language(text: str) -> str | None:
    """Return the code of a text's language, where its script or its commonest words leave little doubt."""
    script = script_of_text(text)
    if script is None:
        return None
    if script == "LATIN":
        return "en" if _looks_english(text) else None
    if script == "CJK":
        letters = _count_letters_by_script(text)
        if letters["HIRAGANA"] + letters["KATAKANA"] > MIN_KANA_PER_HAN * letters["CJK"]:
            return "ja"
    return LANGUAGE_OF_SCRIPT.get(script)


def _looks_english(text: str) -> bool:
    stop_words = ENGLISH_STOP_WORDS.findall(text.lower())
    are_varied = len(set(stop_words)) >= MIN_DISTINCT_STOP_WORDS
    return are_varied and len(stop_words) > MIN_STOP_WORD_SHARE * len(text.split())


def _count_letters_by_script(text: str) -> Counter[str]:
    letters: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if character.isalpha():
            script = unicodedata.name(character, "").partition(" ")[0]
            letters[script] += count
    return letters


@cache
def _codes_by_name() -> dict[str, str]:
    """Map every name and code that a language has, in lower case, to its one code."""
    known_codes = [code for code in map(str, Locale("en").languages) if code.isalpha()]
    codes: dict[str, str] = {}
    for locale in NAMING_LOCALES:
        names = Locale.parse(locale).languages
        codes |= {names[code].casefold(): code for code in known_codes if code in names}
    for name, code in list(codes.items()):
        # A name such as 英语 is also written 英文. But 中文 is Chinese's own name, and must not be reassigned.
        if name[-1] in "语語" and name[:-1] != "中":
            codes[name[:-1] + "文"] = code
    for alias, code in get_global("language_aliases").items():
        if len(alias) == 3 and code in known_codes:  # such as "deu" and "cmn"
            codes[alias] = code
    for code, informal_names in INFORMAL_NAMES.items():
        codes |= dict.fromkeys(informal_names.split(), code)
    return codes | {code: code for code in known_codes}
