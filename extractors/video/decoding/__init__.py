"""The code that runs in the decoding process. No other part of the library imports av or decord."""
