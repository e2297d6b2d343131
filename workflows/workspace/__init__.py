"""The workspace: its folder, remembered choices, manifest and claims, and the context that stages are handed."""
