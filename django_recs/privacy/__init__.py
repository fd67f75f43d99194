"""All that is held of a person: reading it out, erasing it, and keeping it erased."""
