"""The coordinator's rules, as pure functions on frozen dataclasses. They know no SQL, protobuf or clock."""
