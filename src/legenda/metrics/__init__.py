"""Tokenising, the six metrics and significance."""
