"""The programs that run tests inside a sandbox and write each result to a file, where printed text cannot fake it.

The drivers are copied into the sandbox and run by the repository's own Python. So they use only the standard library,
the syntax of Python 3.5 and relative imports.
"""
