"""The same settings, written as django-configurations has them."""

from configurations import Configuration

from tests.processes.project import settings

Shop = type(
    "Shop",
    (Configuration,),
    {name: value for name, value in vars(settings).items() if name.isupper()},
)
