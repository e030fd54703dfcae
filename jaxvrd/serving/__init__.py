"""`jaxvrd serve`: a detector and a results folder over HTTP. It needs the extra `serve`."""
