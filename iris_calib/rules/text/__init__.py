"""What text rules are built from: words, sentences and pattern scanning."""
