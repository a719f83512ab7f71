from time import time_ns

VERSION = "0.3.0"
IMPORTED_AT_NS = time_ns()  # This is the first of our modules to be imported.
