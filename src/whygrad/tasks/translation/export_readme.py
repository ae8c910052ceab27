"""This module writes the README of a model that is exported to CTranslate2.

The README holds a short program that translates with the model. The program needs two functions, `cut` from a text to
its tokens' strings (pieces) and `join` for the way back. Each kind of tokenizer has its own code for those below.
"""

from whygrad.tasks.translation.storage import TranslationModel
from whygrad.text.tags import TAG

README_TEMPLATE = """\
# A translator for CTranslate2

Exported by whygrad. Source language: {source}. Target language: {target}.
After `pip install ctranslate2 {package}`, run this in the folder:

```python
import ctranslate2
{tokenizers}

engine = ctranslate2.Translator(".")


def translate(sentences, beam=5):
    results = engine.translate_batch([cut(s) for s in sentences], beam_size=beam, max_batch_size=64)
    return [join(result.hypotheses[0]).strip() for result in results]
```

Give it single sentences of up to {longest} tokens: CTranslate2 does not split paragraphs.
It adds the end token itself. It does not carry numbers and placeholders past the model, as whygrad does.
"""
OPEN_SENTENCEPIECE_CODE = """\
import sentencepiece

source, target = (sentencepiece.SentencePieceProcessor(f"{side}.spm") for side in ("source", "target"))
"""
# For a subword vocabulary that whygrad learned.
SUBWORDS_CODE = f"""{OPEN_SENTENCEPIECE_CODE}\
cut = lambda text: source.encode(text, out_type=str)
join = target.decode"""
# For a published Marian (OPUS-MT) model, which may take a tag such as >>fra<< to say which language to write.
# `build_readme` fills in USUAL_TAGS.
MARIAN_CODE = f"""import re
{OPEN_SENTENCEPIECE_CODE}\
tag = re.compile(r"^{TAG.pattern}")
usual = USUAL_TAGS  # the tag of the language to write, for a text that has none
cut = lambda text: (tag.findall(text) or usual) + source.encode(tag.sub("", text), out_type=str)
join = lambda pieces: target.decode([piece for piece in pieces if piece != "<unk>"]).replace("▁", " ")"""
# For a vocabulary of whole words or of characters, which only whygrad can read.
WORDS_OR_CHARACTERS_CODE = """\
from whygrad.text import tokenizers

source, target = (
    tokenizers.from_bytes("{kind}", open(side + ".vocabulary.json", "rb").read()) for side in ("source", "target")
)
source.folds = {folds}  # traditional Chinese into simplified
cut = lambda text: [source.pieces[n] for n in source.encode(text)[:-1]]
join = lambda pieces: target.decode([target.pieces.index(piece) for piece in pieces])"""


def build_readme(model: TranslationModel) -> str:
    """Return the README's text for this model."""
    tokenizer = model.source_tokenizer
    package = "sentencepiece"
    if tokenizer.kind == "subword":
        tokenizer_code = SUBWORDS_CODE
    elif tokenizer.kind == "marian":
        usual_tags = tokenizer.usual_tag.split()  # a list of one tag, or of none
        tokenizer_code = MARIAN_CODE.replace("USUAL_TAGS", repr(usual_tags))
    else:
        package = "whygrad"
        tokenizer_code = WORDS_OR_CHARACTERS_CODE.format(kind=tokenizer.kind, folds=tokenizer.folds)
    return README_TEMPLATE.format(
        source=model.config.source_language or "not known",
        target=model.config.target_language or "not known",
        package=package,
        tokenizers=tokenizer_code,
        longest=model.config.longest_source,
    )
