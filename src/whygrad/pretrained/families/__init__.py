"""Each file here describes one family of published models."""
