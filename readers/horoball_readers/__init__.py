"""Files as people and publishers save them.

Each line and column is used, reported as skipped, or the cause of a refusal that names the file and the line.
"""
