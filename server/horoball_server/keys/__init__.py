"""A server's keys: its TLS certificate, its short-lived keyring, and the vault that stores the keyring."""
