"""The algorithms under attack, and the engines that run them."""
