"""Size limits for one request. Each is well above typical use."""

MAX_UPLOAD_BYTES = 50_000_000
MAX_JSON_BYTES = 20_000_000
MAX_FORM_BYTES = 1_000_000
MAX_ROWS = 10_000
MAX_EXPLAINED_ROWS = 100
MAX_COLUMNS = 200
MAX_PROBABILITIES = 1_000_000  # rows times classes
