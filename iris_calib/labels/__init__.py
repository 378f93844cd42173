"""People's labels: their file, and which of them give estimates."""
