"""What a revision must answer for: the tests that the earlier patch broke."""
