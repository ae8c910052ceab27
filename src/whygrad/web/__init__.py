"""This package is the server behind `whygrad serve`: the workbench, and LibreTranslate's API.

`app.py` puts it together, and `served_model.py` picks the view for the model that is served. `server/` is the HTTP
plumbing, `views/` works out what the workbench's pages show, `libretranslate/` is the translation API, and `static/`
holds the scripts that draw the pages.
"""
