"""What a supervisor and a worker say to each other over their socket. Each sign is one byte.

A reload takes two steps, so that no two workers ever differ:

    supervisor                                           each worker
    PARCEL for each vocabulary that was read, PREPARE    builds the next generation aside, and says READY or FAILED
    if all are ready, writes its number on the board     looks at the board before each request, and switches
    SETTLE                                               switches if it has not yet, or else drops what it built
"""

# From the supervisor. The first two each carry a parcel's file descriptor.
PARCEL, PREPARE, SETTLE = b"v", b"p", b"s"
# From a worker. It says ALIVE when it starts to serve, and about once a second from then on.
ALIVE, READY, FAILED = b".", b"y", b"n"
