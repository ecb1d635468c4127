"""Making a failing model as small as it can be while it still fails the same way."""
