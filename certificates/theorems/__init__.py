"""The catalogue: every quantitative statement of the papers, with its hypotheses."""
