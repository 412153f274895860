"""Running the models that Donkeycar has trained."""
