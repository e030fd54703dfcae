"""Joins the observations of short segments into relations that span a video."""
