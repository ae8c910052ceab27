"""BRIDGE: this whole module goes. Use whygrad.messages and whygrad.notices."""

from whygrad.messages import Language as Language
from whygrad.messages import Message, render
from whygrad.notices import choose_language as choose_language

Text = Message
words = render
