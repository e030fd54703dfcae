"""Parts as a user writes them: each is one file, outside the package. docs/extending.md shows these files."""
