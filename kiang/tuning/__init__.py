"""`kiang tune`: searching the settings of a learner or a controller."""
