"""What people look at: tables, plots, overlays and the HTML report."""
