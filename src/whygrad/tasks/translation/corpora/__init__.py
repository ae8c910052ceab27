"""This package holds the sentence pairs on which the course, the demo and the workbench test a translator."""
