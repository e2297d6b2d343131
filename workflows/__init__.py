"""The stages and what they share. Internal: programs use the `pipeline` package."""
