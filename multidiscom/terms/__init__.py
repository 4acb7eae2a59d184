"""Curves and interactions. A term is a group of columns from one or two predictors."""
