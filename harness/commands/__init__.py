"""One module per subcommand. Each imports what it needs only when it runs, so that `--help` stays quick."""
