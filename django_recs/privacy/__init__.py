"""All that is held of a customer: reading it out, and erasing it."""
