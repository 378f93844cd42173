"""A scorecard as another tool's configuration."""
