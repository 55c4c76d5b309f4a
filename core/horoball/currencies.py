"""How many digits of a currency's amounts are minor units. A deployment looks this up once, and stores it."""

import iso4217

_WITHDRAWN = {"ANG": 2, "BGN": 2, "CUC": 2, "HRK": 2, "SLL": 2, "ZWL": 2}
"""The codes that ISO 4217 dropped before deployments stored their decimals. The library has only current ones."""
_DECIMALS: dict[str, int] = _WITHDRAWN | {known.code: known.exponent or 0 for known in iso4217.Currency}


def is_known(code: str) -> bool:
    """Return True if ISO 4217 gives a currency's decimals."""
    return code in _DECIMALS


def usual_decimals(code: str) -> int:
    """Return a currency's decimals by ISO 4217. A code that it lacks, such as a shop's own points, has none."""
    return _DECIMALS.get(code, 0)
