"""The admin lists only models, so these stand for the console's pages in its menus."""

from django.utils.translation import gettext_lazy as _

from django_recs.models.builds import Build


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
