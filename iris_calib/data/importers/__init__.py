"""Readers for other tools' results."""
