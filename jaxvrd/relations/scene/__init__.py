"""Scene models, which see a whole picture: its objects, their pairs and its pixels."""
