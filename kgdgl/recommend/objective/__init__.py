"""What the recommenders train on."""
