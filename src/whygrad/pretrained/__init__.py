"""This package loads models that were published in Hugging Face's layout."""
