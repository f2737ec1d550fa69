"""What plays a learner: exactly, interpreted or compiled. Nothing outside touches a run's private state."""
