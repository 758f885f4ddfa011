"""A marker stands in a text where the gateway took something out.

    wording   what a marker says, and how one is recognised when it comes back, damaged or not
    files     a file's marker, which becomes its base64 again where it came from
    cuts      the marker of missing text, which is never restored
    samples   how such a text is recognised when it comes back without its marker
    echoes    markers and references that a server itself has sent

`arguments` applies these to a call.
"""
