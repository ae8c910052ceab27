"""Reading corpora and tables, tokenizers, batching, and the built-in data."""
