from pathlib import Path
from textwrap import shorten
from typing import Any

from django.core.management import CommandError, CommandParser

from django_recs.db.bulk import primary
from django_recs.importing import OrderReader, ReadOptions, read_orders
from django_recs.importing.importer import Importer, discard, file_digest
from django_recs.management.progress import ProgressCommand
from django_recs.models import Import
from django_recs.shop import get_shop


class Command(ProgressCommand):
    help = "Adds past orders from a CSV file to the purchases that lists are built from."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", nargs="?", help="An export as CSV, which may be zipped or gzipped.")
        add("--product-field", metavar="PATH", help="Match products by this, such as sku.")
        add("--customer-field", metavar="PATH", help="Match customers by this, such as email.")
        add("--dry-run", action="store_true", help="Report, and change nothing.")
        add("--list", action="store_true", help="List the imports.")
        add("--undo", action="store_true", help="Take back an import, named by its file or number.")
        ReadOptions.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["list"]:
            self._list()
        elif not options["file"]:
            raise CommandError("Name a file, or pass --list to see the imports.")
        elif options["undo"]:
            self._undo(str(options["file"]), options["dry_run"])
        else:
            self._import(options)

    def _import(self, options: dict[str, Any]) -> None:
        reader = read_orders(options["file"], ReadOptions.from_arguments(options, details=False))
        importer = Importer(get_shop(), reader, options["customer_field"])
        self.say(reader.columns.describe())
        self.say(f"Products are matched by {importer.products.field.name}.")
        if options["dry_run"]:
            importer.dry_run(self.progress)
            outcome = "This was a dry run: nothing was changed."
        elif record := importer.run(self.progress):
            outcome = f"To take it back: recs_import --undo {record.pk}"
        else:
            outcome = "Nothing was changed."
        self._report(importer, reader, options["customer_field"])
        self.say(outcome)

    def _report(self, importer: Importer, reader: OrderReader, customer_field: str | None) -> None:
        guests = importer.taken - importer.of_customers
        self.say(
            f"Rows taken: {importer.taken:,} ({importer.of_customers:,} of customers, "
            f"{guests:,} of guests and customers that the shop does not have)"
        )
        if importer.returns:
            self.say(f"  {importer.returns:,} returns, which cancel their buyers' purchases")
        if importer.events:
            self.say(f"  {importer.events:,} views and carts")
        if counted := ", ".join(sorted(reader.counted_statuses)):
            self.say(f"  Statuses that count: {shorten(counted, 500)}")
        self.say(f"Rows skipped: {reader.skipped.total():,}")
        for reason, count in reader.skipped.most_common():
            examples = reader.examples[reason]
            more = ", ..." if count > len(examples) else ""
            self.say(f"  {count:,} {reason}: {', '.join(examples)}{more}")
        if guests and not importer.of_customers:
            hint = " To match by e-mail, pass --customer-field email."
            self.say(f"No customer matched.{'' if customer_field else hint}")

    def _list(self) -> None:
        imports = primary(Import).order_by("pk")
        for record in imports:
            note = "" if record.status == Import.Status.FINISHED else "  (unfinished)"
            self.stdout.write(
                f"{record.pk:>4}  {record.started_at:%Y-%m-%d}  {record.rows:>11,} rows  "
                f"{record.name}{note}"
            )
        if not imports:
            self.stdout.write("There are no imports.")

    def _undo(self, name: str, dry_run: bool) -> None:
        digest = file_digest(Path(name)) if Path(name).is_file() else None
        found = [r for r in primary(Import) if r.digest == digest or str(r.pk) == name]
        if not found:
            raise CommandError(f"{name} is not an import. --list gives their numbers.")
        for record in found:
            if dry_run:
                self.say(f"Would take back {record}: {record.rows:,} rows.")
            else:
                self.say(f"Took back {record}: {discard(record):,} rows.")
