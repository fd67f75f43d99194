"""What the shop can be filled with: generated orders, a data folder or an order export."""
