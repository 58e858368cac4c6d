"""Reading a run: each episode's history, and each instance's status. `evaluation.run_folder` has the files."""
