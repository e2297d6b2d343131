"""What labelling tools and video editors export."""
