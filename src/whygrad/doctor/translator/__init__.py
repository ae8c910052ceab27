"""The doctor for translators."""
