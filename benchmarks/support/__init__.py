"""Scripted models, small images and repositories, and a browser. Benchmarks and tests both use them."""
