"""The people who drive: gamepad, keyboard, RC transmitter and phone page, and the controls that they share."""
