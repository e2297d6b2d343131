"""The user's videos: finding them, matching names to them, and the labels made on them."""
