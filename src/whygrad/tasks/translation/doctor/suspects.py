"""The pairs of a corpus that are most likely wrong."""

from collections.abc import Sequence

import numpy as np

from whygrad.localize.lexicon import is_in
from whygrad.tasks.translation.translator import Translator
from whygrad.text.folding import fold

MOST_SCORED, MOST_WITHOUT_LEXICON = 4000, 100_000
LONGEST = 1000  # characters


def agreement(translator: Translator, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """For each pair, how much likelier its source makes each token of its target, in nats: about 0 or less if the two
    have nothing to do with each other. A plain log-probability is low for any long target, or one with rare words."""
    given, alone = translator.score(pairs), translator.score([("", target) for _, target in pairs])
    lengths = [len(translator.target_tokenizer.encode(target.strip())) for _, target in pairs]
    return (np.array(given) - alone) / lengths


def suspects(translator: Translator, pairs: Sequence[tuple[str, str]]) -> list[tuple[int, float]]:
    """Their places, the worst first, each with its agreement. Only those whose words match least are scored."""
    places = np.array([n for n, pair in enumerate(pairs) if max(map(len, pair)) <= LONGEST], int)
    lexicon = translator.pipeline.lexicon
    if lexicon and len(places) > MOST_SCORED:
        sources = "\n".join(pairs[n][0] for n in places)
        sources = fold(sources) if translator.source_tokenizer.folds else sources

        def matched(source: str, target: str) -> float:
            likely = [lexicon[word].translations for word in lexicon.words(source)]
            found = sum(max(own.values()) for own in likely if any(is_in(other, target) for other in own))
            return (0.1 + found) / (0.5 + sum(max(own.values(), default=0) for own in likely))

        shares = [
            matched(source, pairs[n][1].lower())
            for source, n in zip(sources.split("\n"), places, strict=True)
        ]
        places = places[np.argsort(shares, kind="stable")[:MOST_SCORED]]
    places = places[:MOST_WITHOUT_LEXICON]
    scores = agreement(translator, [pairs[n] for n in places])
    usual = np.median(agreement(translator, pairs[:: 1 + len(pairs) // 200][:200]))
    return [
        (int(places[n]), float(scores[n])) for n in np.argsort(scores) if scores[n] < min(usual / 2, usual)
    ]
