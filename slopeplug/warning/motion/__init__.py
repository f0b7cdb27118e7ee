"""What a station's readings show: displacement, velocity, acceleration and slips."""
