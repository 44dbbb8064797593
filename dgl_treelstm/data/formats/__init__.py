"""The formats that trees and examples are read from. ``table`` lists them."""
