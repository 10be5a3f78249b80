"""The command line: arguments, launch checks, progress and exit status."""
