"""A user's file, or Python values, to examples and trees."""
