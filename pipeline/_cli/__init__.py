"""The command line: a thin layer over `workflows`. Commands import what they need when they run, so help is instant."""
