"""Arrays in, estimates out. Nothing here knows of a scorecard or a table."""
