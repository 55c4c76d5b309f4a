"""Answers to marketers' questions, read from released artefacts alone."""
