"""The stated limits on input. docs/api.md and docs/machine-types.md list them for users."""

from datetime import timedelta

MAX_BODY_BYTES = 32 * 2**20
MAX_ROWS_PER_CALL = 100_000
MAX_NEW_DEVICES_PER_CALL = 10_000
MAX_COLUMNS = 2_000
MAX_NAME_LENGTH = 100
MAX_CLOCK_LEAD = timedelta(minutes=5)
MAX_MAGNITUDE = 1e30
WAVEFORM_SAMPLES = range(256, 2**20 + 1)

MAX_DEFINITION_LENGTH = 100_000
MAX_CHANNELS = 500
MAX_FORMULA_LENGTH = 300
