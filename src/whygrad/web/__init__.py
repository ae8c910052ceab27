"""This package is the server behind `whygrad serve`: the workbench, and LibreTranslate's API.

`app.py` puts it together. `server/` is the HTTP plumbing, `views/` works out what the workbench's pages show,
`libretranslate/` is the translation API, and `static/` holds the scripts that draw the pages.
"""
