"""The settings of batches, environments and sandboxes. `harness.settings` joins them with all the others."""
