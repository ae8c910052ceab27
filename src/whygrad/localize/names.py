"""This module finds the names that a translation model would misspell, so that they can be copied instead.

Each becomes a protected item: a part of the source that is hidden from the model, and put into the translation
afterwards. An `ItemFinder` finds the other items, such as numbers, and knows the two languages.

Between two languages of one script, the names are acronyms and capitalised words that the model has not learned to
translate: it might write JSON as ASON. They are recognised by the model's lexicon, which has each source word's count
in the training corpus and its usual translations.

From Chinese, they are glossed names, which the text spells twice: by their sound, and then in brackets. In
得主阿米尔·可汗（Amir Khan）, a model would guess at a spelling and then copy the bracket: "Amil Kehan (Amir Khan)". So
the two spellings become one protected item, which is written as the bracket has it. Chinese has no spaces to show where
the name starts, so its consonants are compared with those in the bracket.
"""

import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher

import regex

from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.items import FoundItem, ProtectedItem
from whygrad.localize.lexicon import Lexicon
from whygrad.text.languages import script_of_language

LANGUAGES_THAT_CAPITALISE_NOUNS = ("de", "lb")  # In these, a capital is no sign of a name.

_ACRONYM_PATTERN = r"(?<![\w'’])\p{Lu}{2,}+(?:[-:/]\p{Lu}{2,}+)*(?![\w'’])"  # JSON, TCP/IP
# A capital shows a name only in mid-sentence, so the word before it must be in lower case. This matches after
# "page " and "said, “", but not after "New ".
_AFTER_LOWER_CASE_WORD = r"(?<=\p{Ll}{2},? [\"“'‘]?)(?<!\p{Lu}\p{Ll}* )"
_NAME_PATTERN = _AFTER_LOWER_CASE_WORD + r"\p{Lu}\p{Ll}++(?![\w'’])"  # the Quixote of "open page Quixote"
_ACRONYM = regex.compile(_ACRONYM_PATTERN)
_ACRONYM_OR_NAME = regex.compile(f"{_ACRONYM_PATTERN}|{_NAME_PATTERN}")

MIN_CONSONANT_SIMILARITY = 0.65  # from 0 to 1, between a transliteration and the name in its bracket
MAX_NAME_CHARACTERS = 24  # in Chinese
# Transliterations keep to a few characters for each syllable. Any other character, such as 湖 (lake), is taken for an
# ordinary word of the sentence.
SOUND_CHARACTERS = (
    "阿埃艾爱安昂奥澳巴芭拜班邦保堡鲍贝本比彼毕宾波伯博勃卜布采蔡策察查恰柴昌彻茨慈楚达大戴黛丹当道德登邓迪狄蒂帝"
    "第丁东杜都敦顿多厄额恩尔耳法凡范方菲费斐芬丰冯佛夫弗福辅富盖甘冈高戈哥格葛根贡古瓜圭哈海汉翰罕杭豪赫黑亨洪"
    "胡华怀霍基吉季济加伽嘉佳贾简杰捷金津居卡喀凯开坎康考柯科可克肯孔库夸奎昆拉腊莱来赖兰朗劳勒乐雷蕾黎里理利莉丽"
    "历立连廉良列烈林琳隆龙卢鲁路露伦仑罗洛吕略马玛麦迈曼芒毛茅梅美门蒙孟米密敏明摩莫默墨姆穆慕纳娜那奈南瑙内嫩尼"
    "妮涅聂宁纽农侬努诺欧帕派潘庞培佩彭蓬皮匹平珀泼普浦齐奇契钱乔切钦琴琼丘邱屈让热仁日荣茹瑞芮若撒萨塞赛桑瑟森沙莎"
    "山珊尚绍舍申圣施什史士舒朔斯思丝松苏索塔泰坦汤唐陶特滕藤提铁廷通图吐托陀瓦娃万旺威韦维薇卫魏温文翁沃乌武伍西"
    "希锡茜席夏肖谢歇辛欣逊休修雪雅亚扬杨耶叶伊依义易因英尤雨约泽曾扎赞詹珍芝治朱兹孜祖佐卓"
)
NAME_SEPARATORS = "·•‧・-"

_FIRST_WORD = r"\p{Lu}['’]?\p{Lu}?\p{Ll}+"  # Amir, O'Neill
_FURTHER_WORDS = r"(?:[ '’-]\p{Latin}+|(?<=\p{Ll})\p{Lu}\p{Ll}+){0,5}"  # " Khan", or the Donald of McDonald
# This matches the （Amir Khan） of 可汗（Amir Khan）.
_GLOSS = regex.compile(rf"(?<=[\p{{Han}}》]) ?[(（] ?(?P<name>{_FIRST_WORD}{_FURTHER_WORDS}) ?[)）]")
# The next two match the end of the text before a bracket: the title of a work in 《》, or a possible transliteration.
_FINAL_TITLE = regex.compile(rf"《[\p{{Han}}·，：]{{1,{MAX_NAME_CHARACTERS}}}》$")
_FINAL_SOUNDS = regex.compile(f"[{SOUND_CHARACTERS}{NAME_SEPARATORS}]{{2,{MAX_NAME_CHARACTERS}}}$")
# Each key is one letter for a group of sounds that transliterations confuse, and its value matches their spellings.
# Where several patterns match, the earliest wins.
_SPELLINGS_BY_SOUND = {
    "f": "ph|[fvw]",
    "s": "ch(?!r)|[sz]h|[dt]s|c(?=[eiy])|[szjx]",
    "k": "ch|kh|ck|[kcq]|(?<!n)g",
    "t": "th|[dt]",
    "p": "[bp]",
    "l": "[lr]",
    "n": "[mn]",
    "h": "h",
    "a": "^[aeiouy]",  # any vowel, but only at the start
}
_SOUND = regex.compile(
    "|".join(f"(?P<{sound}>{spelling})" for sound, spelling in _SPELLINGS_BY_SOUND.items())
)


def can_copy_names(finder: ItemFinder) -> bool:
    """Tell whether a name can stay as it is in the target language, because the two languages share an alphabet."""
    scripts = {script_of_language(language or "") for language in (finder.source, finder.target)}
    # `finder.kinds` are the kinds of item that are protected. Names are protected only if "code" (paths, identifiers
    # and the like) is.
    return "code" in finder.kinds and scripts in ({"LATIN"}, {"CYRILLIC"})


def add_copied_names(
    text: str, found: list[FoundItem], lexicon: Lexicon, language: str | None
) -> list[FoundItem]:
    """Return a text's items, plus the names and acronyms that the corpus lacks or that its translators copied."""
    pattern = _ACRONYM if language in LANGUAGES_THAT_CAPITALISE_NOUNS else _ACRONYM_OR_NAME
    # In a text that is all in capitals, every word would look like an acronym.
    names = [] if text.isupper() else list(pattern.finditer(text))
    if not names:
        return found
    taken = {offset for start, stop, _ in found for offset in range(start, stop)}
    found = list(found)
    for name in names:
        is_free = taken.isdisjoint(range(*name.span()))
        if is_free and all(_is_copied_or_unseen(word, lexicon) for word in lexicon.words(name[0])):
            # A familiar item is first shown to the model as it is, and hidden only if the model then changes it.
            item = ProtectedItem(kind="name", text=name[0], written=name[0], familiar=True)
            found.append(FoundItem(name.start(), name.end(), item))
    return sorted(found, key=lambda entry: entry.start)


def _is_copied_or_unseen(word: str, lexicon: Lexicon) -> bool:
    """Tell whether the corpus lacks a word, or has the word itself as its likeliest translation."""
    pair_count, translations = lexicon[word]
    if not pair_count:
        return True
    return bool(translations) and translations.get(word, 0) >= max(translations.values())


def can_use_glosses(finder: ItemFinder) -> bool:
    """Tell whether the translation is from Chinese into a language that spells names as the brackets do."""
    is_into_latin = script_of_language(finder.target or "") == "LATIN"
    # A glossed name replaces the "foreign" items (Latin words) in its bracket, so that kind must be protected.
    return finder.source == "zh" and is_into_latin and "foreign" in finder.kinds


def add_glossed_names(text: str, found: list[FoundItem]) -> list[FoundItem]:
    """Return a text's items, with each glossed name in the place of the foreign (Latin) words within it.

    A name that holds any other item, such as a glossary's term, is left alone.
    """
    for name in _find_glossed_names(text):
        within = [entry for entry in found if entry.start < name.stop and name.start < entry.stop]
        if all(entry.item.kind == "foreign" for entry in within):
            others = [entry for entry in found if entry not in within]
            found = sorted([*others, name], key=lambda entry: entry.start)
    return found


def _find_glossed_names(text: str) -> Iterator[FoundItem]:
    """Yield each name in brackets, together with the title or the transliteration that stands before it."""
    for gloss in _GLOSS.finditer(text):
        max_length = MAX_NAME_CHARACTERS + len("《》")
        before = text[max(0, gloss.start() - max_length) : gloss.start()]
        length = _length_of_chinese_name(before, gloss["name"])
        if length:
            start = gloss.start() - length
            item = ProtectedItem(kind="name", text=text[start : gloss.end()], written=gloss["name"])
            yield FoundItem(start, gloss.end(), item)


def _length_of_chinese_name(text: str, name: str) -> int:
    """Return the length of the 《title》 or the name's transliteration that ends a text, or 0 if neither does."""
    title = _FINAL_TITLE.search(text)
    if title:
        return len(title[0])
    sounds = _FINAL_SOUNDS.search(text)
    return _length_of_transliteration(sounds[0], name) if sounds else 0


def _length_of_transliteration(characters: str, name: str) -> int:
    """Return the length of the suffix of `characters` that sounds most like the name, or 0 if none sounds like it.

    `characters` may start with ordinary words that happen to be sound characters. For 比阿米尔 ("than Amir") and the
    name Amir, the best suffix is 阿米尔: its pinyin, "amier", reduces to "anl", just as "Amir" does.
    """
    from pypinyin import lazy_pinyin  # Its tables take a while to load.

    syllables = lazy_pinyin(list(characters))
    name_sounds = _reduce_to_consonants(name)
    similarities = {}  # by where the name would start
    for start in range(len(characters) - 1):
        if any(character in NAME_SEPARATORS for character in characters[: start + 2]):
            break  # The name must start at least two characters before the first separator.
        suffix_sounds = _reduce_to_consonants("".join(syllables[start:]))
        # Leading characters are dropped only if the rest begins with the same sound as the name.
        if start == 0 or suffix_sounds[:1] == name_sounds[:1]:
            similarities[start] = SequenceMatcher(a=suffix_sounds, b=name_sounds).ratio()
    if max(similarities.values(), default=0) < MIN_CONSONANT_SIMILARITY:
        return 0
    best_start = max(similarities, key=similarities.__getitem__)
    return len(characters) - best_start


def _reduce_to_consonants(spelling: str) -> str:
    """Reduce a spelling to its kinds of consonant, and to an `a` if it starts with a vowel: Amir → anl."""
    unaccented = unicodedata.normalize("NFKD", spelling).lower()
    without_doubles = regex.sub(r"(.)\1", r"\1", unaccented)
    return "".join(str(sound.lastgroup) for sound in _SOUND.finditer(without_doubles))
