"""The HTML, styles and scripts of the pages."""
