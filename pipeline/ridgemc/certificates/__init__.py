"""Upper bounds on a network's error that hold on the whole compact set."""
