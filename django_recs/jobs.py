"""What runners run. A job returns the seconds after which to call it again, or None when done.

They import what they need when called, so that a web process never loads SciPy.
"""

from django_recs.scheduling import schedule

# A waiting job looks again this often: the admin's button or a command may have done its work.
LONGEST_WAIT = 30
BUSY_WAIT = 3


def rebuild_when_due() -> float | None:
    schedule.record_pick_up()
    wait = schedule.seconds_until_due()
    if wait is None:
        return None
    if wait > 0:
        return min(wait, LONGEST_WAIT)
    return rebuild_now()


def rebuild_now() -> float | None:
    from django_recs.building.lease import Busy
    from django_recs.building.rebuild import rebuild

    try:
        rebuild(skip_unchanged=True)
    except Busy:
        return BUSY_WAIT  # The other builder may die before it publishes.
    return None
