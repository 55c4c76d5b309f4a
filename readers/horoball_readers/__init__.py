"""Readers for tables, taxonomies, audiences and other files, in the forms in which people save them.

Every reader follows one rule: each line and column is used, or is named in a warning as skipped, or is the cause of a
refusal that names the file and the line.
"""
