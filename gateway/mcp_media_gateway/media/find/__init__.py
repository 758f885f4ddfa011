"""Finding the files in a message, and bringing them to where a model sees them.

locate        where blocks sit in a message
repair/       lossless repairs, which give a block its true bytes and type
links         a link's content, from the server or, by `fetch`, from one of the `hosts`
saved         files that the server wrote to disk during the call
blobs         an embedded picture becomes an image block
inside_text   base64 files in text and in `structuredContent`, found as `base64_runs`
"""
