"""Computing what is missing of each track, here or on other machines, and finding what is there."""
