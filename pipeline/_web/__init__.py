"""`pipeline serve`: one page to search, play, label and train, and the routes behind it."""
