"""Vectors of many examples in one file, and exact search among them."""
