"""The immutable scorecard, the measurements that it applies to, the verdict, and their files."""
