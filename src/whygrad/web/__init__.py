"""This package is the server behind `whygrad serve`: the workbench (its browser interface), and a translation API.

`app.py` puts it together, and `served_model.py` picks the page that shows the served model. `server/` is the HTTP
plumbing, `views/` works out what the workbench's pages show, and `static/` holds the scripts that draw them.
`libretranslate/` is the translation API, which is compatible with that of LibreTranslate, an open-source server.
"""
