"""Pipes, child processes, signals and memory: all that differs between operating systems.

Knows nothing of MCP and imports nothing else of the gateway.
"""
