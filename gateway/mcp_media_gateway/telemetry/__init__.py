"""Logs, metrics, traces and the history. None of them ever holds a payload or a token.

`changes` describes a change for all of them, and `timing` measures where a request's time went.
Only `history`, which is the user's own, holds stored URIs.
`metrics` and `traces` load their libraries, so they are imported only where they are switched on.
"""
