"""This package reads users' tables and parallel corpora. It knows nothing of models or training.

Data flows one way, through these steps:

                           a table (`tables.table.read_table`)     a corpus (`corpora.corpus.read_corpus`)
    1. locate the files    one file, or values from Python         corpora.locate, corpora.download
    2. read the rows       rows                                    rows, corpora.formats
    3. find the header     header, tables.header                   header, corpora.headings
    4. choose the columns  (left to the task)                      corpora.columns
    5. clean               tables.extra_rows, tables.decimals      corpora.cleaning
    6. split               (left to the task)                      corpora.split

Whatever is guessed or left out on the way is told to the user in a note.

`po_syntax`, `xliff_syntax` and `safe_xml` parse translators' files. They serve both the corpus readers and
`whygrad.localize.documents`, which fills such files with translations.
"""
