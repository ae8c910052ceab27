"""Reading sentence pairs, from any file or by name."""
