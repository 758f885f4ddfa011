"""MCP clients' own config files: where they are, and how to change a server's entry and nothing else.

    known_clients  each client's files, keys and profile
    text_file      reading a file, and replacing it safely
    backups        where the file's earlier texts are kept
    document       parsed text that knows where each value stands; jsonc and toml are its two kinds
    entries        the servers in such a document
    prefix         the words that put the gateway in front of a server
    launcher       a lasting path to the gateway
    splice         words and members added to that text, or taken from it
    remote         a `url` entry as one that starts the gateway, and back
    admission      whether a remote server lets the gateway in, and signing in to it
    wrapping       what to do with each server of a file
    health         what `status` says of each server

Of the gateway it imports only `errors`, `protocol.oauth` and `system`.
"""
