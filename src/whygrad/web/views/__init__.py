"""This package works out what the workbench's pages show. The scripts in `web/static` only draw it.

Each view (`neuron`, `playground`, `table`, `transformer`, `language`) lists its routes: plain typed functions.
The other modules are shared by several views: `traces` keeps explanations, `model_map` and `cells` show any one of
them, `why` reports on a token, and `training` has what the views that train have in common.
"""
