"""Reports, figures and LaTeX. Nothing is shown as proven until the checker has said so."""
