"""The benchmark (`python -m benchmarks`) and the soak (`python -m benchmarks.soak`). Both need Linux.

wire, client, serving, server      a raw client and server, too light to hide a difference
samples, files, helpers/, results  inputs made from a seed, and what must arrive for each
install, contestants, converters   who is measured, and how each is started; `rivals/` holds their programs
bench, race, groups/               one run, its interleaved timing, and what it measures
tables, report                     what it writes
soak/                              the soak
recall                             a program of its own: how many of a document's words are read

The gateway always runs in a process apart from the clock's, but for `helpers/embedded`, which times itself.
`recall` imports the media library.
"""
