"""The server's side: a child process, Streamable HTTP or HTTP+SSE.

route              the one place where a server's settings choose among these
process, launch    a stdio server
streamable, sse    the two HTTP transports, for a client that knows nothing of HTTP
exchange           one Streamable HTTP request, followed to its answer
remote             requests to one server, over the connections of `network`, with `oauth`
"""
