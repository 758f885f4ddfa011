"""MCP messages as bytes: framing, lazy JSON, base64, revisions and HTTP headers.

Opens no file or socket. Imports only `system`, `errors` and `recent` from the rest of the gateway.
"""
