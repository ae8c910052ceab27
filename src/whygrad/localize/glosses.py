"""This module finds the foreign names that a Chinese text spells twice: by their sound, and then in brackets.

In 得主阿米尔·可汗（Amir Khan）, a model would guess at a spelling and then copy the bracket: "Amil Kehan (Amir Khan)".
So both become one protected item, which is written as the bracket has it. Chinese has no spaces to show where the name
starts, so its consonants are compared with those in the bracket.
"""

import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher

import regex

from whygrad.localize.protected import Finder, Found, Item
from whygrad.text.languages import script_of_language

MIN_SIMILARITY = 0.65  # of the two lists of consonants
MAX_CHARACTERS = 24
# Transliterations keep to a few characters for each syllable. Any other belongs to the sentence, as 湖 (lake) does.
SOUND_CHARACTERS = (
    "阿埃艾爱安昂奥澳巴芭拜班邦保堡鲍贝本比彼毕宾波伯博勃卜布采蔡策察查恰柴昌彻茨慈楚达大戴黛丹当道德登邓迪狄蒂帝"
    "第丁东杜都敦顿多厄额恩尔耳法凡范方菲费斐芬丰冯佛夫弗福辅富盖甘冈高戈哥格葛根贡古瓜圭哈海汉翰罕杭豪赫黑亨洪"
    "胡华怀霍基吉季济加伽嘉佳贾简杰捷金津居卡喀凯开坎康考柯科可克肯孔库夸奎昆拉腊莱来赖兰朗劳勒乐雷蕾黎里理利莉丽"
    "历立连廉良列烈林琳隆龙卢鲁路露伦仑罗洛吕略马玛麦迈曼芒毛茅梅美门蒙孟米密敏明摩莫默墨姆穆慕纳娜那奈南瑙内嫩尼"
    "妮涅聂宁纽农侬努诺欧帕派潘庞培佩彭蓬皮匹平珀泼普浦齐奇契钱乔切钦琴琼丘邱屈让热仁日荣茹瑞芮若撒萨塞赛桑瑟森沙莎"
    "山珊尚绍舍申圣施什史士舒朔斯思丝松苏索塔泰坦汤唐陶特滕藤提铁廷通图吐托陀瓦娃万旺威韦维薇卫魏温文翁沃乌武伍西"
    "希锡茜席夏肖谢歇辛欣逊休修雪雅亚扬杨耶叶伊依义易因英尤雨约泽曾扎赞詹珍芝治朱兹孜祖佐卓"
)
DOTS = "·•‧・-"  # between the parts of a name

_NAME = r"\p{Lu}['’]?\p{Lu}?\p{Ll}+(?:[ '’-]\p{Latin}+|(?<=\p{Ll})\p{Lu}\p{Ll}+){0,5}"
_BRACKET = regex.compile(rf"(?<=[\p{{Han}}》]) ?[(（] ?(?P<name>{_NAME}) ?[)）]")
_TITLE_BEFORE = regex.compile(rf"《[\p{{Han}}·，：]{{1,{MAX_CHARACTERS}}}》$")
_CHARACTERS_BEFORE = regex.compile(f"[{SOUND_CHARACTERS}{DOTS}]{{2,{MAX_CHARACTERS}}}$")
# Sounds that a transliteration does not keep apart get one letter. The first spelling that fits is taken.
_CONSONANTS = regex.compile(
    r"(?P<f>ph|[fvw])|(?P<s>ch(?!r)|[sz]h|[dt]s|c(?=[eiy])|[szjx])|(?P<k>ch|kh|ck|[kcq]|(?<!n)g)|(?P<t>th|[dt])"
    r"|(?P<p>[bp])|(?P<l>[lr])|(?P<n>[mn])|(?P<h>h)|(?P<a>^[aeiouy])"
)


def has_glosses(finder: Finder) -> bool:
    """Tell whether the translation is from Chinese into a language that spells names as the brackets do."""
    is_into_latin = script_of_language(finder.target or "") == "LATIN"
    return finder.source == "zh" and is_into_latin and "foreign" in finder.kinds


def with_glosses(text: str, found: Found) -> Found:
    """Put each glossed name in the place of the items within it. A glossary's term comes first."""
    for start, stop, name in _glossed_names(text):
        within = [one for one in found if one[0] < stop and start < one[1]]
        if all(item.kind == "foreign" for _, _, item in within):
            others = [one for one in found if one not in within]
            glossed = start, stop, Item("name", text[start:stop], name)
            found = sorted([*others, glossed], key=lambda one: one[0])
    return found


def _glossed_names(text: str) -> Iterator[tuple[int, int, str]]:
    for bracket in _BRACKET.finditer(text):
        before = text[max(0, bracket.start() - MAX_CHARACTERS - 2) : bracket.start()]
        if title := _TITLE_BEFORE.search(before):
            yield bracket.start() - len(title[0]), bracket.end(), bracket["name"]
        elif characters := _CHARACTERS_BEFORE.search(before):
            length = _transliteration_length(characters[0], bracket["name"])
            if length:
                yield bracket.start() - length, bracket.end(), bracket["name"]


def _transliteration_length(characters: str, name: str) -> int:
    """Count the last characters that sound like the name. The count is 0 if none do."""
    from pypinyin import lazy_pinyin  # Its tables take a while to load.

    syllables = lazy_pinyin(list(characters))
    wanted = _consonants(name)
    similarities = {}
    for start in range(len(characters) - 1):
        if any(character in DOTS for character in characters[: start + 2]):
            break  # The first part of a name has two characters or more, and none of it may be left behind.
        heard = _consonants("".join(syllables[start:]))
        if start == 0 or heard[:1] == wanted[:1]:
            similarities[start] = SequenceMatcher(None, heard, wanted).ratio()
    best = max(similarities, key=similarities.__getitem__, default=0)
    return len(characters) - best if similarities.get(best, 0) >= MIN_SIMILARITY else 0


def _consonants(spelling: str) -> str:
    """Reduce a spelling to its kinds of consonant, and to an `a` if it starts with a vowel: Amir → anl."""
    plain = unicodedata.normalize("NFKD", spelling).lower()
    single = regex.sub(r"(.)\1", r"\1", plain)
    return "".join(str(sound.lastgroup) for sound in _CONSONANTS.finditer(single))
