"""One issue from start to result: the bilevel method, and the single-agent baseline."""
