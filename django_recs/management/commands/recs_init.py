from argparse import ArgumentParser
from typing import Any

from django.apps import apps
from django.core.management.base import BaseCommand, CommandError

from django_recs.scaffold.paths import guess, guess_all
from django_recs.scaffold.report import write_module


class Command(BaseCommand):
    help = "Prints a Shop class for the installed models, and what it would count."
    # The checks demand the class that this command is here to write.
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "line_model",
            nargs="?",
            help="The model of order lines, as app_label.Model. By default, the likeliest.",
        )

    def handle(self, *args: Any, line_model: str | None, **options: Any) -> None:
        if line_model is None:
            guesses = guess_all()
        else:
            try:
                found = guess(apps.get_model(line_model))
            except (LookupError, ValueError):
                raise CommandError(f"{line_model} is not an installed app_label.Model.") from None
            guesses = [found] if found else []
        if not guesses:
            subject = f"{line_model} does not look" if line_model else "No installed model looks"
            raise CommandError(
                f"{subject} like an order line, which leads to a product, a customer and a date."
                " Name the model (recs_init app_label.Model), or subclass django_recs.shop.Shop."
            )
        self.stdout.write(write_module(guesses[0], guesses[1:4]))
