import re

import pytest

from whygrad.data.corpora.corpus import read_corpus
from whygrad.data.corpora.phrasebook import MAX_PAIRS, phrasebook
from whygrad.errors import InputError

PAIRS = phrasebook()


def test_the_seed_decides_the_pairs_and_no_source_repeats():
    assert phrasebook(50) == PAIRS[:50] != phrasebook(50, seed=1)
    assert len(dict(PAIRS)) == len(PAIRS) == 12000


def test_a_source_has_one_translation_whatever_the_seed():
    first, other = dict(PAIRS), dict(phrasebook(3000, seed=1))
    shared = first.keys() & other.keys()
    assert len(shared) > 500
    assert all(first[zh] == other[zh] for zh in shared)


@pytest.mark.parametrize(
    ("chinese", "english"),
    [
        ("？$", r"\?$"),
        ("[不没]", "n't| not "),
        ("会", r"(?i)\b(will|won't)\b"),
        ("想", "want"),
        ("比", " than "),
    ],
)
def test_the_two_sides_agree_in_mood_and_tense(chinese, english):
    marked = [bool(re.search(chinese, zh)) for zh, _ in PAIRS]
    assert any(marked)
    assert marked == [bool(re.search(english, en)) for _, en in PAIRS]


def test_the_grammar_makes_none_of_the_usual_mistakes():
    english = r"(?i)\ba [aeiou]|\ban [^aeiou]|\b(he|she|Tom) (are|were|don't|want)\b.*\.|\b(we|they|I) (is|doesn't)|  "
    chinese = r"没.*了|不有|二[个本]|[谁几].*吗|[个本支](衬衫|伞|帽子)|[^现]在在"
    assert [pair for pair in PAIRS if re.search(chinese, pair[0]) or re.search(english, pair[1])] == []


def test_it_is_a_named_corpus_that_cleaning_leaves_whole():
    corpus = read_corpus(["phrasebook"])
    assert (corpus.pairs, corpus.location, corpus.source_language) == (PAIRS, ["phrasebook"], "zh")
    assert read_corpus(["phrasebook"], source="en").pairs[0] == PAIRS[0][::-1]


def test_too_many_pairs_are_refused():
    with pytest.raises(InputError, match="at most"):
        phrasebook(MAX_PAIRS + 1)
