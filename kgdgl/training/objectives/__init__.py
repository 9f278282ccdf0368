"""What each kind of model trains on: its examples, loss, optimisers and validation."""
