"""Constants of text preprocessing."""

TEXT_VERSION = 1
"""The version of the markup rules, the character table and the hashing. Model files record it."""

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
