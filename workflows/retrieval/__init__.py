"""From a query to moments, in one video or a whole library."""
