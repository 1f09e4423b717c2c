"""From one recording file to its levels and its diagnosis, in parallel and with a cache."""
