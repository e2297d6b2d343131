"""Looking after a workspace: its status, its folders and cleaning it."""
