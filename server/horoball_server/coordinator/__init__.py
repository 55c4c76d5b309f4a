"""The platform's server: it runs rounds, publishes models and answers marketers."""
