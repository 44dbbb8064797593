"""Looking inside: traces of a propagation, and what the hypernetwork has learnt."""
