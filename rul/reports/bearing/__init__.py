"""Reports on vibration diagnosis, monitoring and bearing life."""
