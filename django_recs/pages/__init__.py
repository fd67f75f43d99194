"""Lists in the shop's pages: rendered inline, or fetched by the browser."""
