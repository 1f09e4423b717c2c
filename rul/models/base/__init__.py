"""The base classes of the LightningModules."""
