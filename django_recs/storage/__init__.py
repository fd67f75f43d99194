"""A build as the database stores it, and as a web process holds it."""
