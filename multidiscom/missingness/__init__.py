"""Who is missing, and why: the account that the fit and `infer` share."""
