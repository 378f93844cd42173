"""Tuning a score to order rows as people's ratings do."""
