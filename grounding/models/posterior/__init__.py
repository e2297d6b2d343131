"""The span posterior, which the small presets put around MSAT or ABLR. It is in neither paper."""
