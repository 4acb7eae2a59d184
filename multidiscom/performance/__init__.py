"""How predictions compare with what happened: measures, their intervals, and curves."""
