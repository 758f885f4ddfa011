"""What `demo`, `check` and `inspect` find out, and how they show it.

Finding out:

    blocks             what one content block claims to be, and what it is
    decoding           whether a file is broken, and all of its text
    advice             each kind of change in plain words, with what a server's author could do
    trial              one result through the pipeline, with each block before and after
    files              a file through the pipeline, as if a server had sent it
    probe              an SDK client on the gateway's own connection to a server
    requests           the calls, reads and prompts that `check` asks for
    misconfiguration   settings that will not do what their author expects
    checkup            all that `check` finds out about one server

Showing:

    redaction          secrets taken out of a report
    terminal           text and tables in which nothing from outside can act
    page               the same as one HTML page
    export             the same as JSON

May import anything in the gateway but `cli`, `demo` and the client transports. The relay never imports it.
Importing the SDK takes most of a second, so what `inspect` needs imports none of it.
"""
