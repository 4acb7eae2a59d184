"""What a model needs before it is used on patients: a validation, and a report."""
