"""The training loop, its optimisers, and one whole run."""
