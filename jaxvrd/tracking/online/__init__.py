"""The default tracker: online, with a short delay."""
