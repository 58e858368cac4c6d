"""The files in a sandbox, as patches against a snapshot."""
