"""The task: moments, annotations, models and metrics. Internal: programs use the `pipeline` package."""
