"""What a rebuild stores. Rows are only ever added and deleted, so a reader's build holds still."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from django_recs.models.fields import InternalModel, KeyField
from django_recs.models.state import Lease
from django_recs.shop import keys


class Build(models.Model):
    """One attempt at a rebuild: how far it got, and what it read and wrote."""

    class Status(models.TextChoices):
        RUNNING = "running", _("running")
        LIVE = "live", _("live")
        REPLACED = "replaced", _("replaced")
        FAILED = "failed", _("failed")

    status = models.CharField(_("state"), max_length=10, choices=Status, default=Status.RUNNING)
    strategy = models.CharField(_("strategy"), max_length=20)
    # A routine build writes only the rows that new orders touched, on top of the last full one.
    full = models.BooleanField(_("full"), default=True)
    stage = models.CharField(_("stage"), max_length=100, blank=True)
    started_at = models.DateTimeField(_("started"), default=timezone.now)
    finished_at = models.DateTimeField(_("finished"), null=True, blank=True)
    purchases = models.BigIntegerField(_("purchases"), default=0)
    customers = models.BigIntegerField(_("customers"), default=0)
    repeat_customers = models.BigIntegerField(_("repeat customers"), default=0)
    products = models.BigIntegerField(_("products"), default=0)
    rows_written = models.BigIntegerField(_("rows written"), default=0)
    bytes_written = models.BigIntegerField(_("bytes written"), default=0)
    error = models.TextField(_("error"), blank=True)
    # While it runs: the blocks of rows that are not stored yet, and the workers that have joined.
    blocks_left = models.JSONField(default=list, editable=False)
    helpers = models.IntegerField(default=0, editable=False)

    class Meta:
        verbose_name = _("build")
        verbose_name_plural = _("builds")
        default_permissions = ("view",)
        permissions = [("rebuild", _("Can start a rebuild"))]

    def __str__(self) -> str:
        return f"{_('Build')} {self.pk}"

    def is_running(self) -> bool:
        """Tells whether its builder is alive. A killed one keeps its status, but not the lease."""
        later = Build.objects.using(self._state.db).filter(pk__gt=self.pk)
        # A live build has a stage while it learns its weights.
        is_learning = self.status == self.Status.LIVE and self.stage != ""
        is_unfinished = is_learning or self.status == self.Status.RUNNING
        return is_unfinished and Lease.is_held() and not later.exists()

    @property
    def seconds(self) -> float:
        return ((self.finished_at or timezone.now()) - self.started_at).total_seconds()


class Similarity(models.Model):
    """A customer's or a product's nearest neighbours, packed in one row.

    A build's row for a subject is the newest one from its last full build up to itself.
    """

    class Kind(models.TextChoices):
        CUSTOMER = "customer", _("customer")
        PRODUCT = "product", _("product")

    build = models.BigIntegerField(_("build"))
    kind = models.CharField(_("kind"), max_length=8, choices=Kind)
    key = KeyField(_("key"), max_length=keys.MAX_LENGTH)
    # A customer's neighbours' keys; a guest's is empty. A product's neighbours are in data.
    neighbours = models.TextField(blank=True)
    data = models.BinaryField()

    class Meta:
        verbose_name = _("similarity")
        verbose_name_plural = _("similarities")
        default_permissions = ("view",)
        constraints = [
            models.UniqueConstraint(fields=["kind", "key", "build"], name="recs_similarity_subject")
        ]
        indexes = [models.Index(fields=["build"], name="recs_similarity_of_build")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.key}"


class Part(InternalModel):
    """A piece of a named set of arrays: embeddings, trends, weights or keys."""

    build = models.BigIntegerField()
    name = models.CharField(max_length=20)
    piece = models.IntegerField()
    data = models.BinaryField()

    class Meta(InternalModel.Meta):
        constraints = [models.UniqueConstraint(fields=["build", "name", "piece"], name="recs_part")]


# The admin lists only models, so these two stand for pages of the console in its menus.
class Overview(Build):
    """The page that shows the app's health and its latest evaluation."""

    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = _("overview")
        default_permissions = ()


class Preview(Build):
    """The page that shows each list as a customer would get it."""

    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = _("preview")
        default_permissions = ("view",)
