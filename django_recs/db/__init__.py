"""Where the ORM is too slow or too patient. All SQL that differs by vendor is in this package."""
