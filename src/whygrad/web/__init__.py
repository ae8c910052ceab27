"""The server behind `whygrad serve`: the workbench's pages, and LibreTranslate's API."""
