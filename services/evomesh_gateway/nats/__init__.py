"""Tasks that come by the bus, and the broker's streams."""
