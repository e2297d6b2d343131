"""The extract stage: videos to feature files, in this process or in many."""
