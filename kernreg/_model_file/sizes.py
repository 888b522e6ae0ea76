"""What `save` and `load` refuse. The manual page on model files states each figure.

A later release may raise a limit, and never lower one.
"""

MANIFEST_BYTES = 64 * 2**20
# A compressed manifest beyond the first size may unpack to so many times the file's size.
SMALL_MANIFEST_BYTES, COMPRESSION = 2**20, 20
ARRAY_BYTES = 16 * 2**30  # All arrays together.
DIMENSION = 2**31 - 1  # Compiled code holds a sparse column's index in 32 bits.
INTEGER_BITS = 14_000  # Python reads no more than 4,300 digits.
NESTING = 64
STREAM_BYTES = ARRAY_BYTES + 2**30  # What is copied from an open file, whose size is unknown.
