"""Batches of trees, and the engines that run a cell over them."""
