"""srma turns an issue into a patch with evidence. Imports run only downwards through its five packages.

    harness      the command line, settings, sandboxes, GitHub, batches
    evaluation   data sets, the run folder, the official evaluator, submission, reports, the paper's testbeds
    agents       the model client, the agent loop, the roles built on it, and the episode
    gating       risk, gates, memory, the SRMA step, and the test verifier
    prompts      templates and their loader

Start reading at `gating/ascent.py` (Algorithm 1) and `agents/episode/bilevel.py` (one issue, from top to bottom).
`harness.api` is the interface for Python programs.
"""
