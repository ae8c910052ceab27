"""A synthetic Chinese→English corpus, from a grammar small enough to be learned in a minute.

Chinese puts time and place before the verb, counts with measure words, and leaves a question's words
where they are. English reorders all of these, and adds tense, agreement, plurals and articles.
Every choice shows in the Chinese, so each source has exactly one translation.
"""

import random

from whygrad.errors import InputError

MOST_PAIRS = 50_000

Pair = tuple[str, str]


def _words(text: str) -> list[Pair]:
    """'书 book, 笔 pen' → [('书', 'book'), ('笔', 'pen')]"""
    return [(zh, en) for zh, _, en in (entry.partition(" ") for entry in text.split(", "))]


PEOPLE = _words(
    "汤姆 Tom, 玛丽 Mary, 我妈妈 my mother, 我爸爸 my father, 他姐姐 his sister, 她哥哥 her brother, "
    "你的朋友 your friend, 我们的老师 our teacher, 孩子们 the children, 学生们 the students"
)
OTHERS = [*_words("他 he, 她 she, 他们 they"), *PEOPLE]
TOLD = [*_words("我 I, 我 I, 我们 we"), *OTHERS]
ASKED = [*_words("你 you, 你 you, 你们 you"), *OTHERS]
PLURAL = {"you", "we", "they", "the children", "the students"}

PAST = _words("昨天 yesterday, 昨天晚上 last night, 上周 last week, 上个月 last month, 上周五 last Friday")
FUTURE = _words("明天 tomorrow, 今晚 tonight, 下周 next week, 下个月 next month, 下周一 next Monday")
HABIT = _words("周末 on weekends, 早上 in the morning, 下午 in the afternoon, 星期天 on Sundays")
TIMES = {"past": PAST, "future": FUTURE, "wish": FUTURE, "habit": HABIT, "now": _words("现在 now")}

INDOORS = _words("家 at home, 学校 at school, 图书馆 in the library, 教室 in the classroom")
OUTDOORS = _words("公园 in the park, 学校 at school, 海边 by the sea, 河边 by the river")
EATERIES = _words("家 at home, 厨房 in the kitchen, 办公室 in the office, 饭店 at the restaurant")
ROOMS = _words("家 at home, 客厅 in the living room, 酒店 at the hotel")
ACTIVITIES = [
    (activity, places)
    for activities, places in [
        ("学中文 study Chinese, 学英语 study English, 写信 write letters, 看书 read books", INDOORS),
        ("跑步 run, 踢足球 play football, 唱歌 sing, 跳舞 dance, 拍照 take photos", OUTDOORS),
        ("吃饭 eat, 喝茶 drink tea, 喝咖啡 drink coffee, 吃面条 eat noodles", EATERIES),
        ("看电视 watch TV, 听音乐 listen to music, 弹钢琴 play the piano, 工作 work", ROOMS),
    ]
    for activity in _words(activities)
]
CITIES = _words("北京 Beijing, 上海 Shanghai, 南京 Nanjing, 广州 Guangzhou, 杭州 Hangzhou")
VEHICLES = _words("坐火车 by train, 坐飞机 by plane, 开车 by car")
SHOPS = _words("商店 at the shop, 超市 at the supermarket, 市场 at the market, 网上 online")
SPOTS = _words("桌子上 on the table, 椅子上 on the chair, 箱子里 in the box, 包里 in the bag")

# Each noun comes after its measure word.
FOOD = _words("个苹果 apple, 个橙子 orange, 个鸡蛋 egg, 根香蕉 banana")
GOODS = _words("本书 book, 支笔 pen, 件衬衫 shirt, 条裙子 skirt, 把伞 umbrella, 顶帽子 hat, 块手表 watch")
NUMBERS = _words("两 two, 三 three, 四 four, 五 five, 六 six")
KINDS = _words("新 new, 旧 old, 红色的 red, 蓝色的 blue, 黑色的 black, 橙色的 orange")
QUALITIES = _words("贵 expensive, 便宜 cheap, 漂亮 beautiful, 大 big, 小 small")
STATES = _words("忙 busy, 累 tired, 高兴 happy, 紧张 nervous")
COMPARISONS = _words("高 taller, 忙 busier, 年轻 younger, 聪明 smarter")

# The verbs whose past and -ing forms are not made by adding -ed and -ing.
VERBS = {
    "buy": ("bought", "buying"),
    "dance": ("danced", "dancing"),
    "drink": ("drank", "drinking"),
    "eat": ("ate", "eating"),
    "go": ("went", "going"),
    "read": ("read", "reading"),
    "run": ("ran", "running"),
    "sing": ("sang", "singing"),
    "study": ("studied", "studying"),
    "take": ("took", "taking"),
    "write": ("wrote", "writing"),
}


def phrasebook(count: int = 12000, seed: int = 0) -> list[Pair]:
    """`count` distinct pairs; the same seed gives the same pairs in the same order."""
    if count > MOST_PAIRS:
        raise InputError(f"The phrasebook has {MOST_PAIRS:,} pairs at most; ask for fewer than {count:,}.")
    draw = random.Random(seed)
    patterns = [_activity] * 4 + [_shopping] * 2 + [_journey, _existence, _thing, _person]
    pairs: dict[str, str] = {}
    while len(pairs) < count:
        mood = draw.choice(["yes", "yes", "no", "ask", "wh"])
        zh, en = draw.choice(patterns)(draw, mood)
        zh += {"ask": "吗？", "wh": "？"}.get(mood, "。")
        en = " ".join(en.split()) + ("?" if mood in ("ask", "wh") else ".")
        pairs[zh] = en[0].upper() + en[1:]
    return list(pairs.items())


def _activity(draw: random.Random, mood: str) -> Pair:
    """她昨天在公园跑步了 → she ran in the park yesterday"""
    (action, verb), places = draw.choice(ACTIVITIES)
    tense = draw.choice(list(TIMES))
    who, subject = _subject(draw, mood)
    when, time = draw.choice(TIMES[tense])
    where, place = draw.choice([*places, ("", "")])
    word = ""
    if mood == "wh" and tense != "past" and draw.random() < 0.5:
        where, place, word = "哪儿", "", "where"
    elif mood == "wh":
        who, subject = "谁", "who"
    at = "在" if where or tense == "now" else ""
    done = "了" if tense == "past" and mood != "no" else ""
    return (
        f"{who}{when}{_marker(tense, mood)}{at}{where}{action}{done}",
        f"{word} {_clause(subject, verb, tense, mood)} {place} {time}",
    )


def _journey(draw: random.Random, mood: str) -> Pair:
    """我们明天会坐火车去北京 → we will go to Beijing by train tomorrow"""
    tense = draw.choice(["past", "future", "wish"])
    who, subject = _subject(draw, mood)
    when, time = draw.choice(TIMES[tense])
    how, vehicle = draw.choice([*VEHICLES, ("", "")])
    where, city = draw.choice(CITIES)
    word = ""
    if mood == "wh" and tense == "past":
        when, word = when + "为什么", "why"
    elif mood == "wh":
        when, time, word = "什么时候", "", "when"
    done = "了" if tense == "past" and mood != "no" else ""
    return (
        f"{who}{when}{_marker(tense, mood)}{how}去{done}{where}",
        f"{word} {_clause(subject, 'go', tense, mood)} to {city} {vehicle} {time}",
    )


def _shopping(draw: random.Random, mood: str) -> Pair:
    """他上周在超市买了三个苹果 → he bought three apples at the supermarket last week"""
    tense = draw.choice(["past", "past", "future", "wish"])
    who, subject = _subject(draw, mood)
    when, time = draw.choice(TIMES[tense])
    where, shop = draw.choice([*SHOPS, ("", "")])
    what, things = _things(draw, mood)
    if mood == "wh" and draw.random() < 0.3:
        what, things = "什么", "what"
    done = "了" if tense == "past" and mood != "no" else ""
    clause = _clause(subject, "buy", tense, mood)
    return (
        f"{who}{when}{_marker(tense, mood)}{'在' if where else ''}{where}买{done}{what}",
        f"{things} {clause} {shop} {time}" if mood == "wh" else f"{clause} {things} {shop} {time}",
    )


def _existence(draw: random.Random, mood: str) -> Pair:
    """桌子上有两本书 → there are two books on the table"""
    where, spot = draw.choice(SPOTS)
    what, things = _things(draw, mood)
    be = "is" if things.startswith(("a ", "an ")) else "are"
    verb = {"yes": f"there {be}", "no": "there aren't", "ask": "are there", "wh": "are there"}[mood]
    return (
        f"{where}{'没' if mood == 'no' else ''}有{what}",
        f"{things} {verb} {spot}" if mood == "wh" else f"{verb} {things} {spot}",
    )


def _thing(draw: random.Random, mood: str) -> Pair:
    """那把红色的伞很贵 → that red umbrella is very expensive"""
    which, determiner = draw.choice(_words("这 this, 那 that"))
    name, noun = draw.choice(GOODS)
    kind, adjective = draw.choice([*KINDS, ("", "")])
    what, subject = f"{which}{name[0]}{kind}{name[1:]}", f"{determiner} {adjective} {noun}"
    if mood == "wh":
        return f"{what}多少钱", f"how much is {subject}"
    how, quality = _degree(draw.choice(QUALITIES), mood)
    return what + how, f"{_auxiliary(subject, 'is', mood)} {quality}"


def _person(draw: random.Random, mood: str) -> Pair:
    """我今天很忙 → I am very busy today; 她比汤姆高 → she is taller than Tom"""
    who, subject = _subject(draw, mood)
    if mood in ("yes", "ask") and draw.random() < 0.5:
        whom, other = draw.choice([person for person in PEOPLE if person[0] != who])
        how, comparative = draw.choice(COMPARISONS)
        return f"{who}比{whom}{how}", f"{_auxiliary(subject, _be(subject), mood)} {comparative} than {other}"
    when, time = draw.choice([*PAST, ("今天", "today"), ("现在", "now")])
    be = _be(subject, past=(when, time) in PAST)
    how, state = _degree(draw.choice(STATES), mood)
    why, word = ("为什么这么", "why") if mood == "wh" else ("", "")
    return f"{who}{when}{why}{how}", f"{word} {_auxiliary(subject, be, mood)} {word and 'so'} {state} {time}"


def _subject(draw: random.Random, mood: str) -> Pair:
    return draw.choice(ASKED if mood in ("ask", "wh") else TOLD)


def _things(draw: random.Random, mood: str) -> Pair:
    """A counted noun in a statement, a bare one after "not" or in a question, or "how many"."""
    entry = draw.choice(FOOD + GOODS)
    measure, characters, noun = entry[0][0], entry[0][1:], entry[1]
    kind, adjective = draw.choice([*KINDS, ("", ""), ("", "")]) if entry in GOODS else ("", "")
    name, noun = kind + characters, f"{adjective} {noun}".strip()
    if mood == "wh":
        return f"几{measure}{name}", f"how many {_with_s(noun)}"
    if mood != "yes":
        return name, f"any {_with_s(noun)}"
    if draw.random() < 0.35:
        return f"一{measure}{name}", f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
    count, number = draw.choice(NUMBERS)
    return f"{count}{measure}{name}", f"{number} {_with_s(noun)}"


def _degree(adjective: Pair, mood: str) -> Pair:
    zh, en = adjective
    return {"yes": (f"很{zh}", f"very {en}"), "no": (f"不{zh}", en)}.get(mood, adjective)


def _marker(tense: str, mood: str) -> str:
    """What stands before a Chinese verb phrase. 没 denies an event, and 不 a habit or a plan."""
    if mood == "no":
        return {"past": "没", "now": "没", "habit": "不", "future": "不会", "wish": "不想"}[tense]
    return {"now": "正" if mood == "yes" else "", "future": "会", "wish": "想"}.get(tense, "")


def _clause(subject: str, phrase: str, tense: str, mood: str) -> str:
    """An English subject and verb phrase that agree, in the order that the mood asks for."""
    if subject == "who":
        mood = "yes"
    verb, _, rest = (f"want to {phrase}" if tense == "wish" else phrase).partition(" ")
    past, continuous = VERBS.get(verb, (verb + "ed", verb + "ing"))
    singular = subject != "I" and subject not in PLURAL
    if tense == "now":
        return f"{_auxiliary(subject, _be(subject), mood)} {continuous} {rest}"
    if tense == "future":
        return f"{_auxiliary(subject, 'will', mood)} {verb} {rest}"
    if mood == "yes":
        return f"{subject} {past if tense == 'past' else _with_s(verb) if singular else verb} {rest}"
    do = "did" if tense == "past" else "does" if singular else "do"
    return f"{_auxiliary(subject, do, mood)} {verb} {rest}"


def _auxiliary(subject: str, verb: str, mood: str) -> str:
    if mood == "no":
        verb = {"am": "am not", "will": "won't"}.get(verb, verb + "n't")
    return f"{verb} {subject}" if mood in ("ask", "wh") else f"{subject} {verb}"


def _be(subject: str, past: bool = False) -> str:
    if subject in PLURAL:
        return "were" if past else "are"
    return "was" if past else "am" if subject == "I" else "is"


def _with_s(word: str) -> str:
    """A noun's plural, or a verb's third person."""
    if word.endswith("dy"):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith("ch") else "s")
