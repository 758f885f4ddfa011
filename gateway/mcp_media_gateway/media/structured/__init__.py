"""`structuredContent`, which programs rely on and some clients show in place of all else.

walk      finds its long strings, without opening the rest
edits     changes strings, as far as the tool's output schema allows
schemas   asks that of the schema, in a worker
copies    a copy of a block follows that block
hiding    gets content past a client that would hide it
"""
