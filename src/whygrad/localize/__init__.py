"""From a model of clean sentences to real text. docs/real-text.md says what is promised.

`layout` cuts a text into sentences, with a mark for each thing that must not change. `carrying` gets those through
the model, `placing` puts a document's tags back, and `confidence` says what to distrust, with `matching` and `flags`.
In training, `teaching` shows the model the same marks, and `lexicon` keeps what it saw of each word.
"""
