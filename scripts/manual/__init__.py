"""The manual as a site: docs/ and the README, with a reference that is made from the code."""
