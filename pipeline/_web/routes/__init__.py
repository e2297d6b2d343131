"""The routes. A video is only ever named by its id, so no request can reach another file."""
