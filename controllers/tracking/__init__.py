"""PID and MPC: pilots that track the lane with a model of the car.

Whatever has one value for each car is a column [cars, 1], and places on the floor are complex numbers x + iy.
"""
