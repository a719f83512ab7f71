"""The compiled loops. They work on UTF-8 bytes, without the GIL, and trust tables checked at load."""

import os

# Setting this keeps to the scalar loops that CPUs other than x86-64 use, so that tests can reach them.
USE_VECTORS = not os.environ.get("TOKENSERVE_PORTABLE")
