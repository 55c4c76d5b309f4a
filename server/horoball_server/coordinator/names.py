"""Resource names (AIP-122)."""

import re

from horoball.errors import InvalidError


def id_in(name: str, collection: str) -> int:
    match = re.fullmatch(rf"{collection}/([0-9]{{1,18}})", name)
    if match is None:
        raise InvalidError("BAD_NAME", f"name must have the form {collection}/123.", field="name")
    return int(match[1])
