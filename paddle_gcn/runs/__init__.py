"""The run folder, and what a stored run can do: predict, evaluate, export and draw."""
