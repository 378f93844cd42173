"""Files, other tools' exports and public sets become one table."""
