"""This package is the server's HTTP plumbing: its guard, files, routes, replies and sessions.

It knows nothing about models.
"""
