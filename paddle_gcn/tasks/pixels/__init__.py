"""Every pixel of a scene, from a few that have labels."""
