"""Text and code to trees."""
