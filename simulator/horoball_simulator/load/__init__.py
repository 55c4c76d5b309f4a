"""Load tests: real SDK phones against a deployment, on a schedule, with every released sum checked."""
