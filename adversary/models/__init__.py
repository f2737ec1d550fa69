"""What each model gives the pipeline and the reports: its search space and its picture."""
