"""All of the coordinator's SQL. A function that writes names, in its signature, the kind of transaction that it needs."""
