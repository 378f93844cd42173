"""What columns seem to hold, from their cells and names. Reading itself never guesses."""
