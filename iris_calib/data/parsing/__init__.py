"""Parsers for cells: numbers, verdicts, times and texts."""
