"""Ready Shop classes for shop frameworks."""
