"""Downloads, converts and serves the small models that run on this machine."""
