"""Questions about scored rows: a file per public call, and the parts that they share."""
