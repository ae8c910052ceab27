"""This package is the HTTP plumbing of `whygrad serve`. It knows nothing about models.

It checks where requests come from (`guard`), serves static files (`pages`), runs routes in threads (`api_routes`),
writes JSON and errors (`replies`, `labels`), and keeps visitors' work in memory (`sessions`).
"""
