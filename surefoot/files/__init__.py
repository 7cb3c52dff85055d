"""Reading the files that people write, and refusing bad ones with one clear message."""

from surefoot.files.text import MAX_TEXT_BYTES, csv_rows, plain_number, read_bytes, read_text
from surefoot.files.validation import Model, UnknownKeyError, validate
from surefoot.files.yaml_data import read_yaml
from surefoot.settings import fold, suggestion

__all__ = [
    "MAX_TEXT_BYTES",
    "Model",
    "UnknownKeyError",
    "csv_rows",
    "fold",
    "plain_number",
    "read_bytes",
    "read_text",
    "read_yaml",
    "suggestion",
    "validate",
]
