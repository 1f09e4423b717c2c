"""Life data analysis: the stored lifetimes of a fleet, and the parametric distributions that are fitted to them."""
