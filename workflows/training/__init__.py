"""The train stage: annotations to a checkpoint, resumably."""
