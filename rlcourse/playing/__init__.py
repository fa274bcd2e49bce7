"""An agent at play: stepping an environment, evaluating, and filming."""
