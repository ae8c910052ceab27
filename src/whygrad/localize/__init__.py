"""This package lets a translation model that was trained on clean sentences translate real text and documents.

Real text holds things that must come through unchanged, such as numbers, URLs and %s. We call them protected items.
A text flows one way through five steps, each of which has a file. `pipeline.py` runs them in order, and
docs/real-text.md says what is promised.

    step       gives                 for example
               the text              "你好，%(name)s！"
    segment    Segment               "你好，◆！", where the mask ◆ stands for the ProtectedItem "%(name)s"
    protect    Placeholder           "你好，⟦name1⟧！", which is what the model reads
    decode     SegmentCandidate      "Hello, ◆!", read back from the model's "Hello, ⟦name1⟧!"
    restore    TextCandidate         "Hello, %(name)s!"
    check      Translation           the same, with a confidence, and flags: reasons for a person to check it

Those types are in `datatypes.py`, `items.py` and `passages.py`. The model is known only through `protocols.py`.

The other files are listed here by the step that draws on them, or else by their purpose:

    segment    item_finder, item_patterns, numerals, names, glossary, translation_memory, inline_markup, paragraphs,
               masks
    decode     recovery
    restore    tag_alignment, assembly
    check      quality_estimation, flags, lexicon
    training   slot_training, word_alignment
    files      files, documents/, review
"""
