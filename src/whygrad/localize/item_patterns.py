"""This module holds the regular expressions for each kind of protected item: text that must survive translation.

`item_finder` searches a source text with them, so that what they match can be hidden from the translation model. They
are written for the `regex` library. Possessive quantifiers (`++`, `*+`) and bounded repeats keep the time linear on
long lines. HAN holds the characters of Chinese numerals, and a script is a Unicode script's name, such as "LATIN".
"""

from collections.abc import Collection

from whygrad.localize import numerals
from whygrad.localize.numerals import HAN


def _either(*patterns: str) -> str:
    return "|".join(patterns)


# Chinese puts no space round an item, so a word's edge is where the Latin letters stop, and \b would not do.
_LATIN_WORD_CHARACTER = r"[\p{Latin}\d_]"
_START = f"(?<!{_LATIN_WORD_CHARACTER})"
_END = f"(?!{_LATIN_WORD_CHARACTER})"
_ASCII = "0-9A-Za-z_"  # for use inside a character class
_ASCII_WORD = f"[{_ASCII}]"

# Addresses: https://example.com/a_(b) and bob@example.org.
# A URL stops at a space, a quotation mark, a bracket, or any Chinese or Japanese character or punctuation.
_URL_CHARACTER = r"[^\s<>\"`\p{Han}\p{Hira}\p{Kana}\u2018-\u201f\u3000-\u303f\uff00-\uffef«»()\[\]]"
_URL_START = rf"{_START}(?:[a-zA-Z]{{2,10}}://|www\.|mailto:)"
_NOT_AFTER_PUNCTUATION = r"(?<![.,;:!?'*])"  # The last dot of "See www.a.com." is the sentence's.
_URL = rf"{_URL_START}(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\))+{_NOT_AFTER_PUNCTUATION}"
_EMAIL = rf"(?<![{_ASCII}.+-])[{_ASCII}.+-]++@[{_ASCII}-]+(?:\.[{_ASCII}-]+)+"
ADDRESS = _either(_URL, _EMAIL)

# Format placeholders. A printf conversion is what follows the % in %-5.2lf.
_FLAGS = r"[-+#0']*"  # the -
_WIDTH = r"(?:\d+|\*(?:\d+\$)?)?"  # the 5, or * or *2$ to take it from an argument
_PRECISION = rf"(?:\.{_WIDTH})?"  # the .2
_SIZE = r"(?:hh|ll|[hlLqjzt])?"  # the l
_TYPE = r"(?:[a-zA-Z@]|<PRI\w+>)"  # the f, or gettext's <PRIu64>
_CONVERSION = _FLAGS + _WIDTH + _PRECISION + _SIZE + _TYPE
_KEY = r"\([^()\s]{1,80}\)"  # (name)
BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+\}"  # {a{b}}, up to four deep
FORMAT_PLACEHOLDER = _either(
    "%%",
    rf"(?<![\d%])%(?:{_KEY}|\d+\$)?{_CONVERSION}",  # %s, %(name)s, %1$s; but 15%off is a percentage
    rf"%{_KEY}{_CONVERSION}",  # This form and the next (%s or %d) count even after a digit.
    rf"%(?:\d+\$)?[sd]{_END}",
    r"(?<!\d)%\d+",  # %1
    rf"[$%#]?{BRACES}",  # {0}, ${HOME}, {{ name }}
    r"\$[A-Za-z_][0-9A-Za-z_]*+",  # $HOME
    r"\$\(\w+\)",  # $(name)
    r"⟦\w+⟧",  # anything that looks like one of the model's own placeholder tokens: ⟦name1⟧
    r"&#?\w{1,30};",  # &nbsp;
    r"\\[ntr]",  # \n, typed as two characters
    r"<(?:code|tt|kbd|samp)>[^<>]{0,1000}</\w+>",  # <code>git add</code>
    r"</?[A-Za-z][^<>\n]{0,1000}>",  # any other tag; those in pairs have already been taken out
)
_PLACEHOLDER_WITH_SUFFIX = rf"(?:{FORMAT_PLACEHOLDER})(?:[._/][a-z]{_ASCII_WORD}*)*"  # %s.txt
# These placeholders have no name or number, so a program fills them from left to right.
POSITIONAL_PLACEHOLDER = _either(
    rf"(?<!%)(?:%%)*%(?!\d+\$){_CONVERSION}",  # %s
    r"(?<!\{)\{(?:[:!][^{}]*)?\}",  # {} and {:>8}
)
# A program fills these placeholders with a number.
COUNTING_PLACEHOLDER = _either(
    r"%[^a-z(]*l*[diuf]",  # %d
    r"%\(.*\)[\d.]*[diuf]",  # %(size).1f
    r"\W*(?i:n_?|num\w*|\w*count\w*|total)\W*s?",  # {n}, %(count)s
    r".*, *number.*",  # {size, number}
)

# Code, and other things that are typed exactly.
_QUOTED_CODE = _either(
    r"``[^`\n]{1,500}``",  # ``x``
    r"(?:(?::[a-z]{1,20}){1,2}:)?`[^`\n]{1,500}`(?:(?<=>`)__?)?",  # `x`, or reST's :func:`x` and `x <url>`_
)
_SHORTCUT = rf"(?:Ctrl|Alt|Shift|Cmd|Strg|Win|Meta|Option)(?:\+{_ASCII_WORD}+)+"  # Ctrl+S
_UNIX_PATH = rf"(?:~|\.\.?)?(?:/[{_ASCII}.*-]++)+/?"  # ~/bin, ../a/*.txt
_WINDOWS_PATH = rf"[A-Z]:(?:\\[{_ASCII}.$-]*+)+"  # C:\Users\Bob
_PATH = rf"(?<![-/.])(?:{_UNIX_PATH}|{_WINDOWS_PATH})(?<!\.)"  # without a sentence's full stop
_LONG_OPTION = rf"--[a-zA-Z][{_ASCII}-]*+(?:=[{_ASCII},/-]+)?"  # --color=never
_SHORT_OPTION = r"(?<![^ (\['])-[a-zA-Z]"  # -v
_OPTION = f"(?<!-)(?:{_LONG_OPTION}|{_SHORT_OPTION})"
_HANDLE_OR_COLOUR = rf"[@#](?=\d*+[a-zA-Z]){_ASCII_WORD}++"  # @bob, #ff0000
_DOTTED_NAME = rf"(?<![.-])[{_ASCII}-]{{2,}}+(?:\.[{_ASCII}-]+)*\.[a-z][a-z\d]+"  # setup.py
_FILE_OR_HOST = rf"{_DOTTED_NAME}(?:/[{_ASCII}./-]*[{_ASCII}/])?(?:\(\))?"  # example.com/a, os.getcwd()
_CALL = rf"{_ASCII_WORD}++(?:::{_ASCII_WORD}++)*\(\)"  # getName()
_SCOPED_NAME = rf"{_ASCII_WORD}++(?:::{_ASCII_WORD}++)+"  # std::vector
# An identifier has an underscore, a capital after a small letter or a digit, or a digit after a letter.
_NOT_PROSE = rf"(?={_ASCII_WORD}*?(?:_{_ASCII_WORD}|[a-z][A-Z]|[a-zA-Z]\d|\d[A-Z]))"
_IDENTIFIER = rf"{_NOT_PROSE}{_ASCII_WORD}++(?:[.-]\d{_ASCII_WORD}*+)*"  # snake_case, camelCase, MP3, v1.2
_BARE_CODE = _either(
    _SHORTCUT, _PATH, _OPTION, _HANDLE_OR_COLOUR, _FILE_OR_HOST, _CALL, _SCOPED_NAME, _IDENTIFIER
)
CODE = _either(_QUOTED_CODE, f"{_START}(?:{_BARE_CODE}){_END}")

# Chinese dates, with 年 (year), 月 (month) and 日 or 号 (day): 2025年3月14日, 3月份 and 三月五号.
# A month in one Chinese numeral counts only with a year or a day, since 一月 alone may mean "one month".
_YEAR = rf"(?:(?P<year>\d{{4}}|[{HAN}]{{4}}) ?年 ?)?"  # 2025年, 二〇二五年
_MONTH = rf"(?<![\d{HAN}])(?P<month>\d\d?|十[一二]|(?<=年)[{HAN}]) ?月份?"  # 3月, 十二月, the 三月 of 年三月
_DAY_NUMBER = rf"(?P<day>\d\d?|[{HAN}]{{1,3}})"
DATE = _either(
    rf"{_YEAR}{_MONTH}(?: ?{_DAY_NUMBER} ?[日号號])?",  # 2025年3月14日, 3月份
    rf"(?P<month>[{HAN}])月{_DAY_NUMBER}[日号號]",  # 三月五号
)

# Symbols: emoji and signs.
_KEYCAP = r"[\d#*]\ufe0f?\u20e3"  # the emoji of a telephone's key
_SPACED_OPERATOR = r"(?<=\S )[=+*<~^#@‹›]{1,3}(?= \S)"  # the + in a + b
# Pictographs, other symbols, numbers such as ① and ½, private-use characters, and mathematical and currency signs.
_IS_SYMBOL = r"(?=[\p{ExtPict}\p{So}\p{No}\p{Co}\p{Sm}\p{Sc}])"
_NOT_ASCII_OF_ANY_WIDTH = r"(?![\x00-\x7f\uff00-\uff5e])"  # The second range is full-width ASCII.
_NOT_A_PRICE = r"(?!\p{Sc} ?\d)"  # The € of €5 belongs to the number.
SYMBOL = _either(_KEYCAP, _SPACED_OPERATOR, rf"(?:{_IS_SYMBOL}{_NOT_ASCII_OF_ANY_WIDTH}{_NOT_A_PRICE}\X)++")

# Numbers. In Chinese numerals, 几十 ("tens of") and 十几 ("ten-odd") are vague and 第三十 ("thirtieth") is an
# ordinal, so those are left to the model.
_HAN_YEAR = "[〇零一二三四五六七八九]{4}(?=年)"  # the 一九九八 of 一九九八年 (the year 1998)
# An amount has two numerals or more, among them a unit such as 十 (ten) or 万 (ten thousand): 三十, 两万五.
_HAN_AMOUNT = rf"(?=[{HAN}]{{0,20}}?[十百千万萬亿億])[{HAN}]{{2,20}}+(?![几幾])"
_HAN_NUMBER = f"(?<![{HAN}几幾数數第])(?:{_HAN_YEAR}|{_HAN_AMOUNT})"
# This is the sign of -40. After a word or a number, as in 3-5, "-" is a dash and not a minus sign.
_SIGN = r"(?:(?<![\p{LC}\d.%)年月日点時时-])[-−+](?=\d))?"
_CURRENCY_BEFORE = r"(?:\p{Sc} ?)?"  # $5
_FURTHER_GROUPS = f"(?:[:/-]{numerals.DIGITS.pattern})*"  # 8:30, 2025-03-14
# A % after a number is a percent sign, unless it starts a format placeholder.
_PERCENT = f"%(?![%(]|[sd]{_END})"
_CURRENCY_AFTER = r"\s?(?!\$)\p{Sc}(?! ?\d)"  # 5 €
_UNIT = f"(?:{_PERCENT}|[‰℃℉]|°[CF]?|{_CURRENCY_AFTER})?"


def _number(language: str | None) -> str:
    """Return the pattern of a number, such as -40°C, $3 million or 两万五. Its group "amount" has no sign or unit."""
    amount = f"(?P<amount>{numerals.DIGITS.pattern}{numerals.scale_pattern(language)}?)"
    return _either(_SIGN + _CURRENCY_BEFORE + amount + _FURTHER_GROUPS + _UNIT, f"(?P<amount>{_HAN_NUMBER})")


def _foreign_word(scripts: Collection[str]) -> str:
    """Return the pattern of a word in none of these scripts."""
    letter = rf"(?![{script_class(scripts)}])\p{{L}}\p{{M}}*"
    return _either(
        rf"(?<!\*)\*{letter}(?:{letter}|[\d_])*+\*(?!\*)",  # *max_size*, as manuals stress an argument's name
        rf"(?:{letter}|ー)++(?:['’&](?:{letter})++)*[+#]*",  # O'Neill, AT&T, C++; ー belongs to no one script
    )


def script_class(scripts: Collection[str]) -> str:
    """Return the inside of a character class for these scripts, and for the characters that all scripts share."""
    return "".join(rf"\p{{Script={script}}}" for script in ("Common", "Inherited", *sorted(scripts)))


def any_item(kinds: Collection[str], scripts: Collection[str], language: str | None) -> str:
    """Return the pattern of an item of any of these kinds, with a group named for each kind."""
    # Where two could start at one place, the earlier in this list wins.
    patterns = {
        "address": ADDRESS,
        "placeholder": _PLACEHOLDER_WITH_SUFFIX,
        "code": CODE,
        "date": DATE,
        "symbol": SYMBOL,
        "number": _number(language),
        "foreign": _foreign_word(scripts),
    }
    return _either(*(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items() if kind in kinds))


def hint_of_item(scripts: Collection[str]) -> str:
    """Return a quick pattern that matches texts that may hold an item, and not plain prose in these scripts.

    It misses a year such as 一九九八年, which is therefore protected only if the text has some other hint.
    """
    prose = rf"""[\p{{L}}&&[{script_class(scripts)}]]\p{{M}} ,.;!?'"()\-，。！？、；：“”‘’"""
    han_number = f"[十百千万萬亿億][{HAN}]|[{HAN}][十百千万萬亿億〇]"  # 十五, 三百
    han_date = "月十|十月|月[一二三四五六七八九][日号號]"  # 十月, 三月五号
    code = r"[a-z][A-Z]|\.[a-z]|(?<!\w)-[a-zA-Z-]|\(\)"  # camelCase, setup.py, -v, f()
    # (?V1) enables the set intersection, &&.
    return "(?V1)" + _either(f"[^{prose}]", han_number, han_date, code)
