"""Rules that read the health table: alarms, alerts, cross-talk, replacements, standstills and dead sensors."""
