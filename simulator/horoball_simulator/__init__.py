"""Populations, fleets of real SDK phones, load tests and evaluation."""
