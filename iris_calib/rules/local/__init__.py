"""Rules that run models on this machine. Only `networks.py` imports torch."""
