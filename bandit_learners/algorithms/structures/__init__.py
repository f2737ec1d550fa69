"""The data structures that make the learners fast, as plain functions of arrays, which numba can compile."""
