"""Graph classification and regression, such as on molecules."""
