"""Layers and networks in plain torch. This package imports only `rul.core`."""
