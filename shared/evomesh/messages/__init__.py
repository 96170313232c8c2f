"""What services and agents send each other."""
