"""The labelled example sets."""
