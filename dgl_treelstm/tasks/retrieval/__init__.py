"""The task retrieve, which gives alike trees alike vectors."""
