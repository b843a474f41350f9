"""The steps of Adam and Muon."""
