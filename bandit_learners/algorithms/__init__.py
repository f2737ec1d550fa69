"""The built-in learners, one family to a file. certificates/reference/algorithms.py has each one's literal form."""
