"""What the predictors of all jobs share."""
