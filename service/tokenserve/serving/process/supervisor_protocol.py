"""What a supervisor and a worker say to each other over their socket. Each message is one byte.

A reload takes two steps, so that no two workers ever differ:

    supervisor                                             each worker
    BUFFER for each vocabulary that was read, PREPARE      builds the next config, and says READY or FAILED
    if all are ready, puts its version in shared memory    reads that version before each request, and switches
    FINISH                                                 switches if it has not yet, or else drops what it built
"""

# From the supervisor. The first two each carry a buffer's file descriptor.
BUFFER, PREPARE, FINISH = b"v", b"p", b"s"
# From a worker. It says ALIVE when it starts to serve, and about once a second from then on.
ALIVE, READY, FAILED = b".", b"y", b"n"
