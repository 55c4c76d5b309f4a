"""Conversions between the domain types and their protobuf messages."""
