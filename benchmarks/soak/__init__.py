"""Many clients on one gateway, while one misbehaves and servers and workers are killed.

server     sends prebuilt results, each marked with the request that it answers
workload   what ordinary clients ask for, and what must come back
visitor    one of those clients, which sometimes stalls or vanishes
unruly     the caller that does all that could hurt the others
outages    a hung server, a crowd that leaves, a full disk, and a `bucket` that goes silent
timed      the client that tells how long each reply took
bystander  times small calls meanwhile
site       the gateway and its servers: starting, killing and weighing them
ledger     what happened, and each breach
flatness   whether the gateway's use of the machine grew
"""
