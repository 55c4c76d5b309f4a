"""All of the coordinator's SQL. The signature of a function that writes shows which transaction it needs."""
