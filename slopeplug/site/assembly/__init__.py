"""From tables to readings: stations, events, the reference, covariates and the grid."""
