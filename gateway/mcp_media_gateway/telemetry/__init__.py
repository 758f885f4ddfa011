"""Logs, metrics, traces and the history. None of them ever holds a payload or a token.

`changes` is what they all say of a change, and `timing` of where a request's time went.
Only `history`, which is the user's own, holds stored URIs.
`metrics` and `traces` load their libraries, so they are imported only where they are switched on.
"""
