"""Reading units in service, to predict their remaining useful life."""
