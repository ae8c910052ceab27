"""This module lets `python -m whygrad` run the command."""

from whygrad.cli.main import main

main()
