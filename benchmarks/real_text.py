"""Real text through a translator. docs/real-text.md has the figures.

python benchmarks/real_text.py items MODEL          500 generated Chinese sentences, and a glossary of 50 terms
python benchmarks/real_text.py confidence MODEL CORPUS [TARGET_LANGUAGE]
python benchmarks/real_text.py catalogue MODEL FILE.po    emptied, filled, scored and checked by msgfmt
python benchmarks/real_text.py speed OTHER_SRC LINES      the bundled model, against the source of another release
"""

import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polib
from sacrebleu.metrics import CHRF
from scipy.stats import spearmanr

from whygrad import Translator
from whygrad.tasks.translation.evaluate import read_test_corpus, with_references

LOSS = 10  # points of chrF that a sentence may lose against its twin with a familiar word, and still be sound
NAMES = ["Zbigniew", "Okonkwo", "Anneliese", "Siddharth", "Mary-Jane", "O'Brien", "Иван", "José García"]
# For each kind of place: the familiar word and its translation, and sentences with their references.
PLACES = {
    "number": ("20", "20", [
        ("总共是{}元。", "The total is {} yuan."), ("我有{}本书。", "I have {} books."),
        ("这个城市有{}人。", "This city has {} people."), ("他花了{}美元。", "He spent {} dollars."),
        ("我们学校有{}个学生。", "Our school has {} students."), ("她等了{}分钟。", "She waited for {} minutes."),
        ("我们需要{}把椅子。", "We need {} chairs."), ("我的房间号是{}。", "My room number is {}."),
        ("这座桥有{}米长。", "This bridge is {} meters long."),
        ("他昨天卖了{}个苹果。", "He sold {} apples yesterday."),
    ]),
    "person": ("汤姆", "Tom", [
        ("你好，{}！", "Hello, {}!"), ("{}是我的朋友。", "{} is my friend."),
        ("我昨天见到了{}。", "I met {} yesterday."),
        ("请把这封信给{}。", "Please give this letter to {}."), ("{}不在家。", "{} isn't at home."),
        ("你认识{}吗？", "Do you know {}?"), ("我想和{}说话。", "I want to talk to {}."),
        ("{}已经离开了。", "{} has already left."), ("这是{}的车。", "This is {}'s car."),
        ("我们在等{}。", "We are waiting for {}."),
    ]),
    "address": ("波士顿", "Boston", [
        ("请访问{}。", "Please visit {}."), ("请把信寄到{}。", "Please send the letter to {}."),
        ("我在{}找到了它。", "I found it in {}."), ("你去过{}吗？", "Have you been to {}?"),
        ("这封信来自{}。", "This letter is from {}."), ("我不喜欢{}。", "I don't like {}."),
    ]),
    "version": ("法语", "French", [
        ("我在用{}。", "I'm using {}."), ("{}很难。", "{} is difficult."), ("你喜欢{}吗？", "Do you like {}?"),
        ("我们需要{}。", "We need {}."), ("他正在学{}。", "He is learning {}."),
    ]),
    "term": ("电脑", "computer", [
        ("我昨天买了一个{}。", "I bought a {} yesterday."), ("{}在桌子上。", "The {} is on the table."),
        ("这个{}很贵。", "This {} is expensive."), ("你有{}吗？", "Do you have a {}?"),
        ("他的{}坏了。", "His {} is broken."), ("我找不到我的{}。", "I can't find my {}."),
        ("请给我那个{}。", "Please give me that {}."), ("我们需要一个新的{}。", "We need a new {}."),
    ]),
}  # fmt: skip
TERMS = """示波器 oscilloscope,万用表 multimeter,离心机 centrifuge,
移液器 pipette,光谱仪 spectrometer,变压器 transformer,
电容器 capacitor,路由器 router,恒温器 thermostat,陀螺仪 gyroscope,六分仪 sextant,气压计 barometer,听诊器 stethoscope,
除颤器 defibrillator,注射器 syringe,扳手 spanner,千分尺 micrometer,烙铁 soldering iron,砂轮 grinding wheel,
化油器 carburettor,曲轴 crankshaft,活塞 piston,散热器 radiator,涡轮 turbine,滑轮 pulley,坩埚 crucible,烧杯 beaker,
滴定管 burette,节拍器 metronome,双簧管 oboe,竖琴 harp,手风琴 accordion,三脚架 tripod,投影仪 projector,加湿器 humidifier,
榨汁机 juicer,擀面杖 rolling pin,漏勺 colander,订书机 stapler,量角器 protractor,算盘 abacus,沙漏 hourglass,
哑铃 dumbbell,蹦床 trampoline,吊床 hammock,灭火器 fire extinguisher,调制解调器 modem,逆变器 inverter,继电器 relay,
传感器 sensor"""


def item(place: str, draw: random.Random) -> str:
    word, n = draw.choice(["user", "name", "team", "author"]), draw.randrange
    placeholders = [f"%({word})s", "%s", f"{{{word}}}", f"{{{{{word}}}}}", f"${{{word}}}", "{0}", "%1$s"]
    return draw.choice({
        "number": [str(n(101, 10**6)), str(n(101, 9999)), str(n(2, 100)), f"{n(999)}.{n(1, 10)}", "%d", "%(count)d"],
        "person": [draw.choice(NAMES), draw.choice(placeholders)],
        "address": [f"https://example.com/{word}?id={n(999)}", f"{word}{n(99)}@example.org", f"/var/{word}/{n(9)}"],
        "version": [f"v{n(9)}.{n(20)}.{n(9)}", f"Python {n(9)}.{n(20)}", f"iOS {n(20)}", "PostgreSQL", f"{n(9)}.1.0"],
    }[place])  # fmt: skip


def items(model: str) -> None:
    draw, terms = random.Random(0), dict(pair.strip().split(" ", 1) for pair in TERMS.split(","))
    places = [draw.choice(["number", "number", "person", "person", "address", "version"]) for _ in range(500)]
    generated = [(place, *draw.choice(PLACES[place][2]), *[item(place, draw)] * 2) for place in places]
    with_terms = [
        ("term", *frame, *term) for term in terms.items() for frame in draw.sample(PLACES["term"][2], 2)
    ]
    plain, chrf = Translator.load(model), CHRF()
    for name, cases, translator in [
        ("generated", generated, plain),
        ("glossary", with_terms, Translator.load(model, glossary=terms)),
    ]:
        found = translator.assess([frame.format(shown) for _, frame, _, shown, _ in cases])
        twins = plain.translate([frame.format(PLACES[place][0]) for place, frame, *_ in cases])
        counts, unsound = Counter[str](), Counter[str]()
        for (place, _, reference, shown, written), one, twin in zip(cases, found, twins, strict=True):
            familiar, spelled = PLACES[place][1], spelled_out(written)
            text, times = re.subn(f"(?i){re.escape(written)}|\\b{spelled}\\b", familiar, one.text)
            texts = re.sub(r"\b([Aa])n ", r"\1 ", text), re.sub("(?i)twenty", "20", twin)
            ours, theirs = (chrf.sentence_score(t, [reference.format(familiar)]).score for t in texts)
            did_not_fit = any(flag.startswith("did not fit") for flag in one.flags)
            counts.update(carried=times == 1, flagged=did_not_fit, sound=times == 1 and ours >= theirs - LOSS)
            if times != 1 or ours < theirs - LOSS:
                unsound[f"{one.source.replace(shown, '…')} → {texts[0]} (and not: {twin})"] += 1
        print(f"{name}: of {len(cases)},", ", ".join(f"{count} {what}" for what, count in counts.items()))
        print("".join(f"  {count} × {case}\n" for case, count in unsound.most_common(12)), end="")


def spelled_out(written: str) -> str:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en").format_number(int(written)).text if written.isdigit() else "$^"


def confidence(model: str, corpus: str, target: str | None = None) -> None:
    translator = Translator.load(model, target=target)
    sources, references = zip(*with_references(read_test_corpus(translator, [corpus])), strict=True)
    references = translator.comparable(references)
    found, chrf = translator.assess(sources), CHRF()
    scores = np.array(
        [chrf.sentence_score(t.text, [r]).score for t, r in zip(found, references, strict=True)]
    )
    sure = np.array([100 * one.confidence for one in found])
    by_beam = [best.score for (best,) in translator.n_best(sources, 1)]
    print(
        f"Spearman with chrF: {spearmanr(sure, scores)[0]:.3f}; the beam's score: {spearmanr(by_beam, scores)[0]:.3f}"
    )
    for fifth in np.array_split(np.argsort(sure), 5):
        print(f"  confidence {sure[fifth].mean():.0f}, chrF {scores[fifth].mean():.0f}")
    flagged = scores[[bool(one.flags) for one in found]]
    print(f"  any flag: {len(flagged)} of {len(scores)}, chrF {flagged.mean():.1f}")
    kinds = [{flag.kind.en for flag in one.flags} or {"no flag"} for one in found]
    for kind in sorted(set().union(*kinds)):
        chosen = scores[[kind in own for own in kinds]]
        print(f"  {kind}: {len(chosen)} of {len(scores)}, chrF {chosen.mean():.1f}")


def catalogue(model: str, path: str) -> None:
    def forms(entry: polib.POEntry) -> list[str]:
        return [*entry.msgstr_plural.values()] or [entry.msgstr]

    def placeholders(text: str) -> list[str]:
        return sorted(re.findall(r"%(?:\(\w+\))?[\d.]*[a-z]|\{\w*\}|</?\w+", text))

    right, emptied = polib.pofile(path), polib.pofile(path)
    for entry in emptied:
        entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    with TemporaryDirectory() as folder:
        empty, filled = Path(folder, "empty.po"), Path(folder, "filled.po")
        emptied.save(str(empty))
        Translator.load(model).translate_file(empty, filled)
        checked = subprocess.run(
            ["msgfmt", "--check", "--use-fuzzy", "-o", Path(folder, "x.mo"), filled], check=False
        )
        rows = [
            row
            for entry, ours in zip(right, polib.pofile(str(filled)), strict=True)
            for row in zip([entry.msgid, entry.msgid_plural], forms(ours), forms(entry), strict=False)
            if entry.translated()
        ]
    score = CHRF().corpus_score([row[1] for row in rows], [[row[2] for row in rows]]).score
    held = [
        placeholders(source) == placeholders(ours) for source, ours, _ in rows if placeholders(source + ours)
    ]
    print(
        f"chrF {score:.1f} on {len(rows)}; {held.count(False)} of {len(held)} broken; msgfmt gave {checked.returncode}"
    )


WARM = """
import sys, time, whygrad
model, lines = whygrad.Translator.load(), open(sys.argv[1], encoding="utf-8").read().splitlines()
model.translate(lines[:100])
for beam in 5, 1:
    began = time.perf_counter()
    model.translate(lines, beam)
    print(time.perf_counter() - began)
"""


def speed(other: str, lines: str) -> None:
    def seconds(source: str) -> list[float]:
        how = {"env": os.environ | {"PYTHONPATH": source}, "capture_output": True, "check": True}
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "whygrad", "translate", "--input", lines], **how)
        whole = time.perf_counter() - began
        return [whole, *map(float, subprocess.run([sys.executable, "-c", WARM, lines], **how).stdout.split())]

    rounds = np.array([[seconds(other), seconds(str(Path(__file__).parents[1] / "src"))] for _ in range(7)])
    for name, (theirs, ours) in zip(["whole process", "beam 5", "greedy"], rounds.T, strict=True):
        ratios = ours / theirs
        print(
            f"{name}: {median(ours):.2f} s, {median(ratios):.2f} times theirs ({min(ratios):.2f}-{max(ratios):.2f})"
        )


if __name__ == "__main__":
    {"items": items, "confidence": confidence, "catalogue": catalogue, "speed": speed}[sys.argv[1]](
        *sys.argv[2:]
    )
