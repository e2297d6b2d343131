"""Looking into a workspace while other commands change it: its videos, their media and features, and its runs."""
