"""Replays the shop's last weeks, to tell how good its lists are."""
