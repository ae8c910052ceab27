"""This package holds what whygrad knows about text itself, apart from any file or model.

tokenizers            turn text into token ids and back
published_tokenizers  do so for the published translators OPUS-MT and T5
languages             normalises language tags and names, and tells a text's script
tags                  chooses the tag, such as >>fra<<, that tells a multilingual model what to write
folding               converts between traditional and simplified Chinese
spelling              normalises widths, quotation marks, capitals and accelerator keys
"""
