"""Product recommendations for Django shops, from the shop's own orders."""
