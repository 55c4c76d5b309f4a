"""Every limit that Horoball enforces, each with its reason. All sit well above real use."""

# Schema
MAX_CATEGORIES = 50_000  # Nine times Google's product taxonomy; its model still fits one message.
MAX_DEPTH = 16  # Published taxonomies have at most seven levels.
MAX_ATTRIBUTES = 64
MAX_ATTRIBUTE_VALUES = 256  # A column with more is an identifier, not an attribute.
MAX_NAME_CHARACTERS = 500  # Ids, names and paths, wherever a caller supplies one.
MAX_CANDIDATES = 10  # Suggestions in one error message.

# Lists
DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 1_000  # A larger request gets this many.
