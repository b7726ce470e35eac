"""What the platform does when its surroundings fail."""
