"""What both programs need: ranks, links, transports, safe files and checkpoints."""

__version__ = "0.1.0"
