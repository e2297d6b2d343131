"""Expected failures. A message gives the cause, the file and what to do, in one or two lines."""


class ExtractorError(Exception):
    """Unusable input: a weights file, a word-vector file, a device or a backbone's name."""


class VideoError(ExtractorError):
    """One video can't be read. The others in a run go on."""


class DownloadError(ExtractorError):
    """A file could not be fetched, or arrived damaged."""
