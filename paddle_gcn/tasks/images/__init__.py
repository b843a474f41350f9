"""Pictures as signals on the pixel grid."""
