"""Arrays, files, users' code and validation. Nothing here is mathematics."""
