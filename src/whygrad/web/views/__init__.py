"""This package works out what the pages of `whygrad serve` show. The scripts in `web/static` only draw it.

A *view* (`neuron`, `playground`, `table`, `transformer`, `learning`, `language`) is one page, as a class whose methods
are routes. Most show a *trace*: the record of every value and gradient of one forward and backward pass. The other
modules help them: `traces` caches traces, `model_map` lays one out as a diagram, `cells` shows the arithmetic behind
one of its numbers, `beam` shows beam search, `why` attributes a token to its causes, and `training` has what the views
that train have in common.
"""
