"""This package serves a translator through LibreTranslate's API, so that its existing clients work with whygrad.

A request is read by `forms.py`, and `routes.py` hands it to `service.py`. That picks one of the model's directions
(`directions.py`, `languages.py`), whose `batcher.py` translates it together with any others that are waiting.
"""
