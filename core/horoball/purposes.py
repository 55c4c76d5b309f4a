"""The purposes that a phone may use a person's data for."""

from enum import StrEnum


class Purpose(StrEnum):
    """What a person can consent to, each on its own."""

    OFFERS = "offers"
    TRAINING = "training"
    MEASUREMENT = "measurement"
