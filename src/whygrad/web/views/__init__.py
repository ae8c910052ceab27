"""This package works out what the workbench's pages show. The scripts in `web/static` only draw it.

A view (`neuron`, `playground`, `table`, `transformer`, `learning`, `language`) is a class whose methods are routes.
The other modules are shared by several views: `traces` keeps explanations, `model_map` and `cells` show any one of
them, `why` reports on a token, and `training` has what the views that train have in common.
"""
