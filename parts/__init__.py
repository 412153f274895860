"""What runs in the vehicle loop: cameras, pilots, actuators, operators and recordings."""
