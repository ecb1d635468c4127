"""What to tell the customer: why values are wrong, what to do instead, and the reply. Runs nothing itself."""
