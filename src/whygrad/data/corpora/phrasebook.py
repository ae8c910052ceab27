"""This module generates a synthetic Chinese→English corpus, from a grammar small enough to be learned in a minute.

Chinese puts time and place before the verb, counts with measure words, and does not move "what" or "where" to the
front. English reorders all of these, and adds tense, agreement, plurals and articles. Every random choice shows in
the Chinese, so each source has exactly one translation.

Each *pattern* below, such as `_activity`, draws its phrases at random and arranges them for both languages. The order
of the draws must not change, as the figures quoted in whygrad's lessons depend on the exact corpus. A threshold for
`random.random()` is simply the probability of that variant of a sentence.
"""

from random import Random
from typing import Literal, NamedTuple

from whygrad.data.corpora.cleaning import Pair
from whygrad.errors import InputError
from whygrad.messages import Message

MAX_PAIRS = 50_000

# A sentence is a statement, a denial, a yes-no question, or a question with a word such as "who".
Mood = Literal["statement", "denial", "yes-no", "wh"]
MOODS: list[Mood] = ["statement", "statement", "denial", "yes-no", "wh"]  # A repeat makes a choice likelier.
QUESTIONS = ("yes-no", "wh")


class Phrase(NamedTuple):
    """Some words in both languages."""

    chinese: str
    english: str


NOTHING = Phrase("", "")


def _phrases(text: str) -> list[Phrase]:
    """Parse a list such as "书 book, 笔 pen"."""
    return [Phrase(*entry.split(" ", 1)) for entry in text.split(", ")]


def _done_at(places: list[Phrase], activities: str) -> list[tuple[Phrase, list[Phrase]]]:
    """Pair each of these activities with the places where it may be done."""
    return [(activity, places) for activity in _phrases(activities)]


PEOPLE = _phrases(
    "汤姆 Tom, 玛丽 Mary, 我妈妈 my mother, 我爸爸 my father, 他姐姐 his sister, 她哥哥 her brother, "
    "你的朋友 your friend, 我们的老师 our teacher, 孩子们 the children, 学生们 the students"
)
THIRD_PERSONS = [*_phrases("他 he, 她 she, 他们 they"), *PEOPLE]
STATEMENT_SUBJECTS = [*_phrases("我 I, 我 I, 我们 we"), *THIRD_PERSONS]
QUESTION_SUBJECTS = [*_phrases("你 you, 你 you, 你们 you"), *THIRD_PERSONS]
PLURAL_SUBJECTS = {"you", "we", "they", "the children", "the students"}

PAST = _phrases("昨天 yesterday, 昨天晚上 last night, 上周 last week, 上个月 last month, 上周五 last Friday")
FUTURE = _phrases("明天 tomorrow, 今晚 tonight, 下周 next week, 下个月 next month, 下周一 next Monday")
HABIT = _phrases("周末 on weekends, 早上 in the morning, 下午 in the afternoon, 星期天 on Sundays")
# The keys are the tenses. A "wish" is a plan for the future: "wants to".
TIMES = {"past": PAST, "future": FUTURE, "wish": FUTURE, "habit": HABIT, "now": _phrases("现在 now")}

INDOORS = _phrases("家 at home, 学校 at school, 图书馆 in the library, 教室 in the classroom")
OUTDOORS = _phrases("公园 in the park, 学校 at school, 海边 by the sea, 河边 by the river")
EATERIES = _phrases("家 at home, 厨房 in the kitchen, 办公室 in the office, 饭店 at the restaurant")
ROOMS = _phrases("家 at home, 客厅 in the living room, 酒店 at the hotel")
# Each activity comes with the places where it may be done.
ACTIVITIES = [
    *_done_at(INDOORS, "学中文 study Chinese, 学英语 study English, 写信 write letters, 看书 read books"),
    *_done_at(OUTDOORS, "跑步 run, 踢足球 play football, 唱歌 sing, 跳舞 dance, 拍照 take photos"),
    *_done_at(EATERIES, "吃饭 eat, 喝茶 drink tea, 喝咖啡 drink coffee, 吃面条 eat noodles"),
    *_done_at(ROOMS, "看电视 watch TV, 听音乐 listen to music, 弹钢琴 play the piano, 工作 work"),
]
CITIES = _phrases("北京 Beijing, 上海 Shanghai, 南京 Nanjing, 广州 Guangzhou, 杭州 Hangzhou")
VEHICLES = _phrases("坐火车 by train, 坐飞机 by plane, 开车 by car")
SHOPS = _phrases("商店 at the shop, 超市 at the supermarket, 市场 at the market, 网上 online")
SPOTS = _phrases("桌子上 on the table, 椅子上 on the chair, 箱子里 in the box, 包里 in the bag")

# In FOOD and GOODS, the first Chinese character is the noun's measure word.
FOOD = _phrases("个苹果 apple, 个橙子 orange, 个鸡蛋 egg, 根香蕉 banana")
GOODS = _phrases("本书 book, 支笔 pen, 件衬衫 shirt, 条裙子 skirt, 把伞 umbrella, 顶帽子 hat, 块手表 watch")
NUMBERS = _phrases("两 two, 三 three, 四 four, 五 five, 六 six")
ATTRIBUTES = _phrases("新 new, 旧 old, 红色的 red, 蓝色的 blue, 黑色的 black, 橙色的 orange")
QUALITIES = _phrases("贵 expensive, 便宜 cheap, 漂亮 beautiful, 大 big, 小 small")
DETERMINERS = _phrases("这 this, 那 that")
STATES = _phrases("忙 busy, 累 tired, 高兴 happy, 紧张 nervous")
COMPARISONS = _phrases("高 taller, 忙 busier, 年轻 younger, 聪明 smarter")

# The verbs whose past and -ing forms are not made by adding -ed and -ing.
IRREGULAR_VERBS = {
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
    """Generate `count` distinct pairs. The same seed gives the same pairs in the same order."""
    if count > MAX_PAIRS:
        raise InputError(
            Message(
                "The phrasebook has {limit:,} pairs at most; ask for fewer than {count:,}.",
                limit=MAX_PAIRS,
                count=count,
            )
        )
    random = Random(seed)
    # A pattern that is listed several times is drawn more often.
    patterns = [_activity] * 4 + [_shopping] * 2 + [_journey, _existence, _thing, _person]
    pairs: dict[str, str] = {}
    while len(pairs) < count:
        mood = random.choice(MOODS)
        pattern = random.choice(patterns)
        chinese, english = _punctuate(pattern(random, mood), mood)
        pairs[chinese] = english
    return list(pairs.items())


def _punctuate(sentence: Phrase, mood: Mood) -> Phrase:
    """End a sentence in both languages, and give the English single spaces and its capital."""
    # The particle 吗 turns a statement into a yes-no question.
    chinese_ending = {"yes-no": "吗？", "wh": "？"}.get(mood, "。")
    english_ending = "?" if mood in QUESTIONS else "."
    english = " ".join(sentence.english.split())
    return Phrase(sentence.chinese + chinese_ending, english[0].upper() + english[1:] + english_ending)


def _activity(random: Random, mood: Mood) -> Phrase:
    """Draw a sentence such as 她昨天在公园跑步了, "she ran in the park yesterday"."""
    activity, places = random.choice(ACTIVITIES)
    tense = random.choice(list(TIMES))
    subject = _draw_subject(random, mood)
    time = random.choice(TIMES[tense])
    place = random.choice([*places, NOTHING])
    question_word = ""
    if mood == "wh" and tense != "past" and random.random() < 0.5:
        place = Phrase("哪儿", "")  # Chinese asks "where" in this place, and English at the front.
        question_word = "where"
    elif mood == "wh":
        subject = Phrase("谁", "who")
    # 在 means "at" before a place, and also marks an action in progress.
    at = "在" if place.chinese or tense == "now" else ""
    predicate = at + place.chinese + activity.chinese + _completion_marker(tense, mood)
    clause = _english_clause(subject.english, activity.english, tense, mood)
    return Phrase(
        subject.chinese + time.chinese + _tense_marker(tense, mood) + predicate,
        f"{question_word} {clause} {place.english} {time.english}",
    )


def _journey(random: Random, mood: Mood) -> Phrase:
    """Draw a sentence such as 我们明天会坐火车去北京, "we will go to Beijing by train tomorrow"."""
    tense = random.choice(["past", "future", "wish"])
    subject = _draw_subject(random, mood)
    time = random.choice(TIMES[tense])
    vehicle = random.choice([*VEHICLES, NOTHING])
    city = random.choice(CITIES)
    question_word = ""
    if mood == "wh" and tense == "past":
        time = Phrase(time.chinese + "为什么", time.english)  # 为什么, "why", follows the time.
        question_word = "why"
    elif mood == "wh":
        time = Phrase("什么时候", "")  # 什么时候, "when", replaces the time.
        question_word = "when"
    predicate = vehicle.chinese + "去" + _completion_marker(tense, mood) + city.chinese
    clause = _english_clause(subject.english, "go", tense, mood)
    return Phrase(
        subject.chinese + time.chinese + _tense_marker(tense, mood) + predicate,
        f"{question_word} {clause} to {city.english} {vehicle.english} {time.english}",
    )


def _shopping(random: Random, mood: Mood) -> Phrase:
    """Draw a sentence such as 他上周在超市买了三个苹果, "he bought three apples at the supermarket last week"."""
    tense = random.choice(["past", "past", "future", "wish"])
    subject = _draw_subject(random, mood)
    time = random.choice(TIMES[tense])
    shop = random.choice([*SHOPS, NOTHING])
    things = _draw_things(random, mood)
    if mood == "wh" and random.random() < 0.3:
        things = Phrase("什么", "what")
    at = "在" if shop.chinese else ""
    predicate = at + shop.chinese + "买" + _completion_marker(tense, mood) + things.chinese
    clause = _english_clause(subject.english, "buy", tense, mood)
    # English moves "what" or "how many books" to the front.
    opening = f"{things.english} {clause}" if mood == "wh" else f"{clause} {things.english}"
    return Phrase(
        subject.chinese + time.chinese + _tense_marker(tense, mood) + predicate,
        f"{opening} {shop.english} {time.english}",
    )


def _existence(random: Random, mood: Mood) -> Phrase:
    """Draw a sentence such as 桌子上有两本书, "there are two books on the table"."""
    spot = random.choice(SPOTS)
    things = _draw_things(random, mood)
    be = "is" if things.english.startswith(("a ", "an ")) else "are"
    opening = {
        "statement": f"there {be} {things.english}",
        "denial": f"there aren't {things.english}",
        "yes-no": f"are there {things.english}",
        "wh": f"{things.english} are there",
    }[mood]
    verb = "没有" if mood == "denial" else "有"
    return Phrase(spot.chinese + verb + things.chinese, f"{opening} {spot.english}")


def _thing(random: Random, mood: Mood) -> Phrase:
    """Draw a sentence such as 那把红色的伞很贵, "that red umbrella is very expensive"."""
    determiner = random.choice(DETERMINERS)
    measure_word, noun = _split_measure_word(random.choice(GOODS))
    attribute = random.choice([*ATTRIBUTES, NOTHING])
    subject = Phrase(
        determiner.chinese + measure_word + attribute.chinese + noun.chinese,
        f"{determiner.english} {attribute.english} {noun.english}",
    )
    if mood == "wh":
        return Phrase(subject.chinese + "多少钱", f"how much is {subject.english}")
    quality = _with_degree(random.choice(QUALITIES), mood)
    opening = _with_auxiliary(subject.english, "is", mood)
    return Phrase(subject.chinese + quality.chinese, f"{opening} {quality.english}")


def _person(random: Random, mood: Mood) -> Phrase:
    """Draw a sentence such as 我今天很忙, "I am very busy today", or a comparison."""
    subject = _draw_subject(random, mood)
    if mood in ("statement", "yes-no") and random.random() < 0.5:
        return _comparison(random, mood, subject)
    time = random.choice([*PAST, Phrase("今天", "today"), Phrase("现在", "now")])
    state = _with_degree(random.choice(STATES), mood)
    opening = _with_auxiliary(subject.english, _form_of_be(subject.english, is_past=time in PAST), mood)
    if mood == "wh":
        state = Phrase("为什么这么" + state.chinese, f"so {state.english}")
        opening = f"why {opening}"
    return Phrase(subject.chinese + time.chinese + state.chinese, f"{opening} {state.english} {time.english}")


def _comparison(random: Random, mood: Mood, subject: Phrase) -> Phrase:
    """Draw a sentence such as 她比汤姆高, "she is taller than Tom"."""
    other = random.choice([person for person in PEOPLE if person.chinese != subject.chinese])
    comparative = random.choice(COMPARISONS)
    opening = _with_auxiliary(subject.english, _form_of_be(subject.english), mood)
    return Phrase(
        subject.chinese + "比" + other.chinese + comparative.chinese,
        f"{opening} {comparative.english} than {other.english}",
    )


def _draw_subject(random: Random, mood: Mood) -> Phrase:
    return random.choice(QUESTION_SUBJECTS if mood in QUESTIONS else STATEMENT_SUBJECTS)


def _draw_things(random: Random, mood: Mood) -> Phrase:
    """Draw a noun phrase: "a book" or "two red books" in a statement, "how many books" for "wh", else "any books"."""
    item = random.choice(FOOD + GOODS)
    measure_word, bare_noun = _split_measure_word(item)
    attribute = random.choice([*ATTRIBUTES, NOTHING, NOTHING]) if item in GOODS else NOTHING
    noun = Phrase(attribute.chinese + bare_noun.chinese, f"{attribute.english} {bare_noun.english}".strip())
    plural = _add_s(noun.english)
    if mood == "wh":
        return Phrase("几" + measure_word + noun.chinese, f"how many {plural}")
    if mood != "statement":
        return Phrase(noun.chinese, f"any {plural}")
    if random.random() < 0.35:
        article = "an" if noun.english[0] in "aeiou" else "a"
        return Phrase("一" + measure_word + noun.chinese, f"{article} {noun.english}")
    number = random.choice(NUMBERS)
    return Phrase(number.chinese + measure_word + noun.chinese, f"{number.english} {plural}")


def _split_measure_word(item: Phrase) -> tuple[str, Phrase]:
    return item.chinese[0], Phrase(item.chinese[1:], item.english)


def _with_degree(adjective: Phrase, mood: Mood) -> Phrase:
    """Add "very" to an adjective in a statement. In a denial, negate only the Chinese, as English negates the verb."""
    if mood == "statement":
        return Phrase("很" + adjective.chinese, f"very {adjective.english}")
    if mood == "denial":
        return Phrase("不" + adjective.chinese, adjective.english)
    return adjective


def _tense_marker(tense: str, mood: Mood) -> str:
    """Return what stands before a Chinese verb phrase. 没 denies an event, and 不 a habit or a plan."""
    if mood == "denial":
        return {"past": "没", "now": "没", "habit": "不", "future": "不会", "wish": "不想"}[tense]
    if tense == "now" and mood == "statement":
        return "正"  # With the 在 that follows, this marks an action in progress.
    return {"future": "会", "wish": "想"}.get(tense, "")


def _completion_marker(tense: str, mood: Mood) -> str:
    """Return 了, which marks a completed action, for the past. A denial does not take it."""
    return "了" if tense == "past" and mood != "denial" else ""


def _english_clause(subject: str, verb_phrase: str, tense: str, mood: Mood) -> str:
    """Return a subject and a verb phrase that agree, in the order that the mood asks for."""
    if subject == "who":
        mood = "statement"  # "Who ran?" has a statement's order.
    if tense == "wish":
        verb_phrase = f"want to {verb_phrase}"
    verb, _, rest = verb_phrase.partition(" ")
    past, continuous = IRREGULAR_VERBS.get(verb, (verb + "ed", verb + "ing"))
    if tense == "now":
        return f"{_with_auxiliary(subject, _form_of_be(subject), mood)} {continuous} {rest}"
    if tense == "future":
        return f"{_with_auxiliary(subject, 'will', mood)} {verb} {rest}"

    # In a simple tense, a statement inflects the verb, and any other sentence inflects "do".
    if tense == "past":
        inflected = past
        do = "did"
    elif subject == "I" or subject in PLURAL_SUBJECTS:
        inflected = verb
        do = "do"
    else:
        inflected = _add_s(verb)
        do = "does"
    if mood == "statement":
        return f"{subject} {inflected} {rest}"
    return f"{_with_auxiliary(subject, do, mood)} {verb} {rest}"


def _with_auxiliary(subject: str, auxiliary: str, mood: Mood) -> str:
    """Return "she is", "she isn't" or "is she", as the mood asks."""
    if mood == "denial":
        auxiliary = {"am": "am not", "will": "won't"}.get(auxiliary, auxiliary + "n't")
    return f"{auxiliary} {subject}" if mood in QUESTIONS else f"{subject} {auxiliary}"


def _form_of_be(subject: str, is_past: bool = False) -> str:
    if subject in PLURAL_SUBJECTS:
        return "were" if is_past else "are"
    if is_past:
        return "was"
    return "am" if subject == "I" else "is"


def _add_s(word: str) -> str:
    """Return a noun's plural, or a verb's third person, for the words in this grammar."""
    if word.endswith("dy"):  # "study", but not "play" or "buy"
        return word[:-1] + "ies"
    return word + ("es" if word.endswith("ch") else "s")
