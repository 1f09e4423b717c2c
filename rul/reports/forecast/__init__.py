"""Reports of forecasters: their evaluation, and their forecasts for units in service."""
