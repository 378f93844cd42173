"""Where each row lies in a session, and the roll-up."""
