"""Selection, encoding and cleaning of the columns that a model is trained on."""
