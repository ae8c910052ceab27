"""This package reads a parallel corpus, which is a list of (source, target) sentence pairs.

corpus           `Corpus`, and `read_corpus`, which is the way in and runs the next four steps
locate           finds the files that the paths mean, helped by `file_selection`
formats          reads each file into a `Grid` of rows and columns, which `grid` defines
columns          chooses the source's and the target's columns, helped by `headings`
cleaning         finds the pairs to skip
split            holds pairs out for validation
summary          describes a corpus in figures, and writes its clean pairs
download         fetches the corpora that have names, such as tatoeba
phrasebook       generates the built-in Chinese-English corpus
"""
