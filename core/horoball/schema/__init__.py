"""A deployment's schema: its taxonomy, its attributes, and which of them are sensitive."""

from horoball.schema.purchases import Purchases
from horoball.schema.schema import UNKNOWN, Attribute, Person, Schema

__all__ = ["UNKNOWN", "Attribute", "Person", "Purchases", "Schema"]
