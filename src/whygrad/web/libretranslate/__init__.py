"""This package serves a translator through the HTTP API of LibreTranslate, so that its existing clients work.

A request is read by `forms.py`, and `routes.py` hands it to `service.py` with one of the model's directions, which is a
source and a target language (`directions.py`, `languages.py`). That direction's `batcher.py` translates it together
with any others that are waiting. `downloads.py` keeps translated files until they are fetched.
"""
