"""Where jobs run: threads, processes, a scheduler or a batch system."""
