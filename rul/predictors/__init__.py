"""Everything that is needed to get a predictive distribution from a saved model. It uses torch, but not Lightning."""
