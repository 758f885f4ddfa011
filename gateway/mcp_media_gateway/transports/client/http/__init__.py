"""Streamable HTTP and HTTP+SSE towards clients.

    server       the socket, uvicorn with our `connection`, and draining
    app          paths; `guard` and `auth` decide who gets in
    registry     the endpoint behind each path, and what a reload does to them
    endpoint     one server's MCP endpoint, which hands each request to one of:
      forwarding   an HTTP server: `forwarded` sends each request through a relay of its own
                   (`sessionless` if the server keeps no session; `session_keys` tie one to its caller)
      stateful     a stdio, SSE or bridged server: one relay for each `initialize`
      stateless    the same for stateless requests: one relay for each caller
      sse          a client on HTTP+SSE: one relay for each event stream
    sessions     starting, finding and ending the relays of those three
    streams      the messages queued for one HTTP response, which `responses` writes
    request      one HTTP request and its response, on ASGI
    downloads, health, discovery   the other paths

TLS and rate limits are left to the load balancer.
"""
