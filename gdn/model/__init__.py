"""The sensor graph, its networks and their training. Knows tensors only."""
