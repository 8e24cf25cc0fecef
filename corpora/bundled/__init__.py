"""Text sources that are bundled with the package."""
