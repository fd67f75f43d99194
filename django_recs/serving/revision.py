"""What changes between builds and must take effect at once: rules, and forgotten customers."""

from collections import defaultdict
from dataclasses import dataclass, field

from django_recs.db import tenants
from django_recs.models import Removal, Rule
from django_recs.serving.rulebook import Rulebook


@dataclass(frozen=True, kw_only=True)
class Revision:
    """A process keeps it until the token in the ``State`` row changes."""

    token: str = ""
    rules: Rulebook = field(default_factory=Rulebook)
    forgotten: frozenset[str] = frozenset()

    def has_forgotten(self, customer: str) -> bool:
        return customer in self.forgotten


_revisions: defaultdict[tenants.Tenant, Revision] = defaultdict(Revision)


def revision_of(token: str, alias: str) -> Revision:
    if (revision := last_revision()).token != token:
        revision = _revisions[tenants.current()] = _load(token, alias) if token else Revision()
    return revision


def last_revision() -> Revision:
    """For a list that cannot read our tables: what was blocked stays blocked."""
    return _revisions[tenants.current()]


def _load(token: str, alias: str) -> Revision:
    erasures = Removal.objects.using(alias).filter(product="").exclude(customer="")
    forgotten = erasures.values_list("customer", flat=True)
    rules = Rulebook(Rule.objects.using(alias))
    return Revision(token=token, rules=rules, forgotten=frozenset(forgotten))
