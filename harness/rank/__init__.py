"""`srma rank`: the verifier, on patches from any agent."""
