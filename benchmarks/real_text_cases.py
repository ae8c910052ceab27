"""This module generates the Chinese sentences of `real_text.py items`.

Each is a template whose *slot* holds an *item* that must come through translation intact: a number, a name, a format
placeholder, an address, a version, or a glossary's term. The same template with a familiar word in the slot is the
sentence's *control*, which shows how well the model translates the rest.
"""

import random
from typing import NamedTuple

GENERATED_CASES = 500
TEMPLATES_PER_TERM = 2
GENERATED_SLOTS = ["number", "number", "person", "person", "address", "version"]  # Two are twice as likely.
NAMES = ["Zbigniew", "Okonkwo", "Anneliese", "Siddharth", "Mary-Jane", "O'Brien", "Иван", "José García"]


class Slot(NamedTuple):
    """This is a kind of gap in a sentence, with a word for it that the model knows well."""

    familiar_source: str
    familiar_target: str
    templates: list[tuple[str, str]]  # a source and its reference, each with {} for the gap


class ItemCase(NamedTuple):
    """This is one template with one item."""

    slot: Slot
    source_template: str
    reference_template: str
    source_item: str
    target_item: str  # what the translation must hold; the same, except for a glossary's term

    @property
    def source(self) -> str:
        return self.source_template.format(self.source_item)

    @property
    def control_source(self) -> str:
        return self.source_template.format(self.slot.familiar_source)

    @property
    def control_reference(self) -> str:
        return self.reference_template.format(self.slot.familiar_target)


def draw_item_cases(rng: random.Random) -> list[ItemCase]:
    """Return sentences with random items, which a translation must copy."""
    slot_names = [rng.choice(GENERATED_SLOTS) for _ in range(GENERATED_CASES)]
    cases = []
    for slot_name in slot_names:
        slot = SLOTS[slot_name]
        source_template, reference_template = rng.choice(slot.templates)
        item = _draw_item(slot_name, rng)
        cases.append(ItemCase(slot, source_template, reference_template, item, item))
    return cases


def draw_glossary_cases(rng: random.Random) -> list[ItemCase]:
    """Return sentences for each term of `GLOSSARY`."""
    slot = SLOTS["term"]
    cases = []
    for source_term, target_term in GLOSSARY.items():
        for source_template, reference_template in rng.sample(slot.templates, TEMPLATES_PER_TERM):
            cases.append(ItemCase(slot, source_template, reference_template, source_term, target_term))
    return cases


def _draw_item(slot_name: str, rng: random.Random) -> str:
    """Draw candidates for every kind of slot, and return one of those that suit this one."""
    word = rng.choice(["user", "name", "team", "author"])
    placeholders = [
        f"%({word})s",
        "%s",
        "{" + word + "}",
        "{{" + word + "}}",
        "${" + word + "}",
        "{0}",
        "%1$s",
    ]
    candidates = {
        "number": [
            str(rng.randrange(101, 10**6)),
            str(rng.randrange(101, 9999)),
            str(rng.randrange(2, 100)),
            f"{rng.randrange(999)}.{rng.randrange(1, 10)}",
            "%d",
            "%(count)d",
        ],
        "person": [rng.choice(NAMES), rng.choice(placeholders)],
        "address": [
            f"https://example.com/{word}?id={rng.randrange(999)}",
            f"{word}{rng.randrange(99)}@example.org",
            f"/var/{word}/{rng.randrange(9)}",
        ],
        "version": [
            f"v{rng.randrange(9)}.{rng.randrange(20)}.{rng.randrange(9)}",
            f"Python {rng.randrange(9)}.{rng.randrange(20)}",
            f"iOS {rng.randrange(20)}",
            "PostgreSQL",
            f"{rng.randrange(9)}.1.0",
        ],
    }
    return rng.choice(candidates[slot_name])


SLOTS = {
    "number": Slot(
        familiar_source="20",
        familiar_target="20",
        templates=[
            ("总共是{}元。", "The total is {} yuan."),
            ("我有{}本书。", "I have {} books."),
            ("这个城市有{}人。", "This city has {} people."),
            ("他花了{}美元。", "He spent {} dollars."),
            ("我们学校有{}个学生。", "Our school has {} students."),
            ("她等了{}分钟。", "She waited for {} minutes."),
            ("我们需要{}把椅子。", "We need {} chairs."),
            ("我的房间号是{}。", "My room number is {}."),
            ("这座桥有{}米长。", "This bridge is {} meters long."),
            ("他昨天卖了{}个苹果。", "He sold {} apples yesterday."),
        ],
    ),
    "person": Slot(
        familiar_source="汤姆",
        familiar_target="Tom",
        templates=[
            ("你好，{}！", "Hello, {}!"),
            ("{}是我的朋友。", "{} is my friend."),
            ("我昨天见到了{}。", "I met {} yesterday."),
            ("请把这封信给{}。", "Please give this letter to {}."),
            ("{}不在家。", "{} isn't at home."),
            ("你认识{}吗？", "Do you know {}?"),
            ("我想和{}说话。", "I want to talk to {}."),
            ("{}已经离开了。", "{} has already left."),
            ("这是{}的车。", "This is {}'s car."),
            ("我们在等{}。", "We are waiting for {}."),
        ],
    ),
    "address": Slot(
        familiar_source="波士顿",
        familiar_target="Boston",
        templates=[
            ("请访问{}。", "Please visit {}."),
            ("请把信寄到{}。", "Please send the letter to {}."),
            ("我在{}找到了它。", "I found it in {}."),
            ("你去过{}吗？", "Have you been to {}?"),
            ("这封信来自{}。", "This letter is from {}."),
            ("我不喜欢{}。", "I don't like {}."),
        ],
    ),
    "version": Slot(
        familiar_source="法语",
        familiar_target="French",
        templates=[
            ("我在用{}。", "I'm using {}."),
            ("{}很难。", "{} is difficult."),
            ("你喜欢{}吗？", "Do you like {}?"),
            ("我们需要{}。", "We need {}."),
            ("他正在学{}。", "He is learning {}."),
        ],
    ),
    "term": Slot(
        familiar_source="电脑",
        familiar_target="computer",
        templates=[
            ("我昨天买了一个{}。", "I bought a {} yesterday."),
            ("{}在桌子上。", "The {} is on the table."),
            ("这个{}很贵。", "This {} is expensive."),
            ("你有{}吗？", "Do you have a {}?"),
            ("他的{}坏了。", "His {} is broken."),
            ("我找不到我的{}。", "I can't find my {}."),
            ("请给我那个{}。", "Please give me that {}."),
            ("我们需要一个新的{}。", "We need a new {}."),
        ],
    ),
}

GLOSSARY = {
    "示波器": "oscilloscope",
    "万用表": "multimeter",
    "离心机": "centrifuge",
    "移液器": "pipette",
    "光谱仪": "spectrometer",
    "变压器": "transformer",
    "电容器": "capacitor",
    "路由器": "router",
    "恒温器": "thermostat",
    "陀螺仪": "gyroscope",
    "六分仪": "sextant",
    "气压计": "barometer",
    "听诊器": "stethoscope",
    "除颤器": "defibrillator",
    "注射器": "syringe",
    "扳手": "spanner",
    "千分尺": "micrometer",
    "烙铁": "soldering iron",
    "砂轮": "grinding wheel",
    "化油器": "carburettor",
    "曲轴": "crankshaft",
    "活塞": "piston",
    "散热器": "radiator",
    "涡轮": "turbine",
    "滑轮": "pulley",
    "坩埚": "crucible",
    "烧杯": "beaker",
    "滴定管": "burette",
    "节拍器": "metronome",
    "双簧管": "oboe",
    "竖琴": "harp",
    "手风琴": "accordion",
    "三脚架": "tripod",
    "投影仪": "projector",
    "加湿器": "humidifier",
    "榨汁机": "juicer",
    "擀面杖": "rolling pin",
    "漏勺": "colander",
    "订书机": "stapler",
    "量角器": "protractor",
    "算盘": "abacus",
    "沙漏": "hourglass",
    "哑铃": "dumbbell",
    "蹦床": "trampoline",
    "吊床": "hammock",
    "灭火器": "fire extinguisher",
    "调制解调器": "modem",
    "逆变器": "inverter",
    "继电器": "relay",
    "传感器": "sensor",
}
