"""Files as people and publishers save them. A refusal names the file, the line and the cause."""
