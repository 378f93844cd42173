"""Running a scorecard: on a table, on one output, on a stream or on a cluster."""
