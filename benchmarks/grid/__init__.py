"""Every feature through every interface: what is fitted, how we do it, and how the peers do."""
