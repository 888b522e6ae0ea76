"""What the readers refuse. The manual page on data files states each figure."""

TRAINING_BYTES = 512 * 2**20  # after decompression; prediction reads in batches and has no limit
WORKBOOK_BYTES = 256 * 2**20  # unpacked
LINE_CHARACTERS = 16 * 2**20
COLUMNS = 100_000
CELLS = 50_000_000
FEATURE_INDEX = 10_000_000
CATEGORIES = 1_000
ENCODED_VALUES = 250_000_000
LABEL_CHARACTERS = 200
MAGNITUDE = 1e100  # sums of squares must stay finite

BATCH_ROWS = 10_000
BATCH_VALUES = 1_000_000
BATCH_CHARACTERS = 4 * 2**20
