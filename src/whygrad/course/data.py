"""This module generates the course's data files, so that they need no download and no licence."""

import random
from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from whygrad.data.corpora.phrasebook import phrasebook

IMAGE_SIDE = 8  # pixels
DARKEST = 16  # the value of a pixel that the pen goes through
# Each digit is one stroke of a pen, through points on a grid that is 5 wide and 7 high. "26" is column 2, row 6.
STROKES = {
    0: "20 01 05 26 45 41 20",
    1: "11 20 26",
    2: "01 20 41 42 06 46",
    3: "00 30 41 23 44 45 26 06",
    4: "36 30 04 44",
    5: "40 00 03 22 44 36 06",
    6: "30 12 04 16 36 44 23 04",
    7: "00 40 16",
    8: "20 01 44 45 26 05 04 41 20",
    9: "42 23 02 10 30 42 36",
}
GRID_CENTRE = (2, 3)
DOTS_PER_SEGMENT = 16  # A stroke is drawn as dots of ink along each of its straight segments.
# How handwriting varies, as standard deviations: of each point, of a random linear map, and of the whole digit's place.
POINT_NOISE = 0.3
SLANT_NOISE = 0.12
SHIFT_NOISE = 0.35
PEN_WIDTHS = (0.55, 0.8)  # the range from which each digit's pen width is drawn, in pixels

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
RARE_THINGS = {"猫": "cats", "狗": "dogs", "船": "boats"}
# "Chinese people have Chinese dreams". A lesson has the model translate it, so it is kept out of the training data.
HELD_OUT = "中国人有中国梦"

# `phrasebook(count)` generates Chinese and English sentence pairs. These are the counts that it is asked for.
PAIR_COUNT = 3000
SENTENCE_COUNT = 6000


def digits(count: int = 1500) -> bytes:
    """Return a CSV table of generated handwritten digits, with a column for each pixel and one for the digit."""
    generator = np.random.default_rng(0)
    rows = [[*(f"pixel{n}" for n in range(IMAGE_SIDE * IMAGE_SIDE)), "digit"]]
    for digit in generator.permutation(np.arange(count) % 10):
        rows.append([*map(str, _draw_digit(digit, generator)), str(digit)])
    return _encode_lines(",".join(row) for row in rows)


def _draw_digit(digit: int, generator: np.random.Generator) -> np.ndarray:
    """Draw a digit with a shaking hand and a slant, and return its pixels, row after row."""
    points = np.array([(int(point[0]), int(point[1])) for point in STROKES[digit].split()]) - GRID_CENTRE
    points = points + generator.normal(0, POINT_NOISE, points.shape)
    points = points @ (np.eye(2) + generator.normal(0, SLANT_NOISE, (2, 2)))
    dots = np.linspace(points[:-1], points[1:], DOTS_PER_SEGMENT).reshape(-1, 2)
    dots += generator.normal(0, SHIFT_NOISE, 2)

    rows_and_columns = np.indices((IMAGE_SIDE, IMAGE_SIDE)).reshape(2, -1).T
    pixel_centres = rows_and_columns[:, ::-1] - (IMAGE_SIDE - 1) / 2  # as (x, y) from the image's centre
    distances = np.linalg.norm(pixel_centres[:, None] - dots, axis=2).min(axis=1)  # to the nearest dot
    shades = DARKEST * np.exp(-((distances / generator.uniform(*PEN_WIDTHS)) ** 2))
    return shades.round().astype(int)


def countries() -> bytes:
    """Return Chinese and English pairs of one pattern, such as "French people like Thai food".

    They are every such sentence but `HELD_OUT`, and a few with a word of `RARE_THINGS`, which is too rare to enter a
    model's vocabulary.
    """
    common = product(COUNTRIES, VERBS, COUNTRIES, THINGS)
    rare = product(["中国", "美国", "法国"], ["有"], ["中国"], RARE_THINGS)
    english = COUNTRIES | VERBS | THINGS | RARE_THINGS
    pairs = []
    for people, verb, origin, thing in (*common, *rare):
        source = f"{people}人{verb}{origin}{thing}"
        target = f"{english[people]} people {english[verb]} {english[origin]} {english[thing]}"
        pairs.append((source, target))
    random.Random(0).shuffle(pairs)
    return _encode_lines(f"{source}\t{target}" for source, target in pairs if source != HELD_OUT)


def phrasebook_pairs() -> bytes:
    """Return everyday Chinese and English pairs, to train a translator on."""
    return _encode_lines(f"{chinese}\t{english}" for chinese, english in phrasebook(PAIR_COUNT))


def phrasebook_sentences() -> bytes:
    """Return everyday English sentences, to train a language model on."""
    return _encode_lines(english for _, english in phrasebook(SENTENCE_COUNT))


def _encode_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


FILES: dict[str, Callable[[], bytes]] = {
    "digits.csv": digits,
    "countries.tsv": countries,
    "pairs.tsv": phrasebook_pairs,
    "sentences.txt": phrasebook_sentences,
}
