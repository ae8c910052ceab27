"""The course's data. All of it is generated, so it needs no download and has no owner."""

import random
from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from whygrad.data.corpora.phrasebook import phrasebook

SIDE = 8
# Each digit is one stroke of a pen, through points on a grid that is 5 wide and 7 high: column, then row.
STROKES = [
    "20 01 05 26 45 41 20", "11 20 26", "01 20 41 42 06 46", "00 30 41 23 44 45 26 06", "36 30 04 44",
    "40 00 03 22 44 36 06", "30 12 04 16 36 44 23 04", "00 40 16", "20 01 44 45 26 05 04 41 20",
    "42 23 02 10 30 42 36",
]  # fmt: skip
COUNTRIES = {
    "中国": "Chinese",
    "美国": "American",
    "法国": "French",
    "德国": "German",
    "英国": "English",
    "泰国": "Thai",
}
THINGS = {
    "梦": "dreams",
    "茶": "tea",
    "菜": "food",
    "歌": "songs",
    "书": "books",
    "车": "cars",
    "朋友": "friends",
}
VERBS = {"有": "have", "没有": "have no", "喜欢": "like", "不喜欢": "dislike", "想要": "want", "需要": "need"}
RARE = {"猫": "cats", "狗": "dogs", "船": "boats"}
HELD_OUT = "中国人有中国梦"


def digits(count: int = 1500) -> bytes:
    """Each is drawn with a shaking hand, slanted, and then seen through 8 × 8 pixels of 0 to 16."""
    draw, rows = np.random.default_rng(0), [[*(f"pixel{n}" for n in range(SIDE * SIDE)), "digit"]]
    pixels = np.array(list(np.ndindex(SIDE, SIDE)))[:, ::-1] - (SIDE - 1) / 2
    for digit in draw.permutation(np.arange(count) % 10):
        points = np.array([list(map(int, point)) for point in STROKES[digit].split()]) - (2, 3)
        points = (points + draw.normal(0, 0.3, points.shape)) @ (np.eye(2) + draw.normal(0, 0.12, (2, 2)))
        ink = np.linspace(points[:-1], points[1:], 16).reshape(-1, 2) + draw.normal(0, 0.35, 2)
        nearest = np.linalg.norm(pixels[:, None] - ink, axis=2).min(axis=1)
        shades = 16 * np.exp(-((nearest / draw.uniform(0.55, 0.8)) ** 2))
        rows.append([*map(str, shades.round().astype(int)), str(digit)])
    return _lines(",".join(row) for row in rows)


def countries() -> bytes:
    """Every sentence of one pattern but HELD_OUT, and a few whose last word is too rare to get a token."""
    common = product(COUNTRIES, VERBS, COUNTRIES, THINGS)
    rare = product(list(COUNTRIES)[:3], ["有"], ["中国"], RARE)
    english = COUNTRIES | VERBS | THINGS | RARE
    pairs = [
        (
            f"{who}人{verb}{whose}{thing}",
            f"{english[who]} people {english[verb]} {english[whose]} {english[thing]}",
        )
        for who, verb, whose, thing in (*common, *rare)
    ]
    random.Random(0).shuffle(pairs)
    return _lines("\t".join(pair) for pair in pairs if pair[0] != HELD_OUT)


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


FILES: dict[str, Callable[[], bytes]] = {
    "digits.csv": digits,
    "countries.tsv": countries,
    "pairs.tsv": lambda: _lines(map("\t".join, phrasebook(3000))),
    "sentences.txt": lambda: _lines(english for _, english in phrasebook(6000)),
}
