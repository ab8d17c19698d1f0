"""Cut a case's work into jobs, run them, and keep what they find."""
