"""Correcting the stations by references: subtracting one, or fitting the shared errors of each round to several.

`several.Correction` does the latter. It sorts the readings into `rounds`, hears the stations as `witnesses`, and has
`following` fit and test the references round by round. `single` and `lone` serve a site with one reference.
"""
