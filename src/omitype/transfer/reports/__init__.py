"""The reports of validate, train and compare."""
