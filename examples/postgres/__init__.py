"""Learn query runtimes on a scratch PostgreSQL server, and choose plans for unseen queries."""
