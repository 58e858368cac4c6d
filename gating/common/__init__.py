"""What every package uses: the error for users, the declaration of a setting, and plugin loading."""
