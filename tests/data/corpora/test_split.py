from whygrad.data.corpora.split import count_overlap, split_pairs

# Each three are variants of one sentence: the first two by their sources, the last two by their targets.
PAIRS = [
    pair
    for n in range(40)
    for pair in [
        (f"第{n}句。", f"Line {n}."),
        (f"第 {n} 句！", f"Sentence {n}."),
        (f"句子{n}", f"sentence  {n}?"),
    ]
]


def test_variants_stay_on_one_side():
    for seed in range(5):
        training, validation = split_pairs(PAIRS, 31, seed)
        assert len(validation) == 30
        assert sorted(training + validation) == sorted(PAIRS)
        assert not {PAIRS.index(pair) // 3 for pair in training} & {
            PAIRS.index(pair) // 3 for pair in validation
        }


def test_the_seed_decides_the_split():
    assert split_pairs(PAIRS, 30, 1) == split_pairs(PAIRS, 30, 1) != split_pairs(PAIRS, 30, 2)


def test_training_is_never_left_empty():
    assert split_pairs(PAIRS[:3], 10, 0) == (PAIRS[:3], [])


def test_overlap_counts_validation_pairs_that_share_either_side():
    validation = [("第1句", "New."), ("新的", "LINE 2"), PAIRS[9], ("新的", "New."), ("？", "!")]
    assert count_overlap([*PAIRS, ("。", ".")], validation) == 3


def test_traditional_and_simplified_spellings_are_variants():
    assert count_overlap([("我該回家了。", "Time to go home.")], [("我该回家了", "I should go.")]) == 1
