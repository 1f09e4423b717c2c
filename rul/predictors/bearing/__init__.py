"""The life model of bearings, and the metadata that it shares with the forecasters of a health index."""
