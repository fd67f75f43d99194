# make demo    serve the demo shop          make test    run the tests
# make lint    Ruff, mypy, import direction and missing migrations
# make messages    refresh the template for translators, and compile the translations

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALLED = $(VENV)/.installed
PYTEST = $(BIN)/python -m pytest $(PYTEST_ARGS)

# Shops of other shapes, each with its own settings.
PROJECTS = $(patsubst tests/projects/%/settings.py,%,$(wildcard tests/projects/*/settings.py))

.PHONY: test test-app test-projects lint messages install

test: test-app test-projects

test-app: $(INSTALLED)
	$(PYTEST)

test-projects: $(PROJECTS:%=test-project-%)

test-project-%: $(INSTALLED)
	$(PYTEST) --ds=tests.projects.$*.settings tests/projects/$*

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

# Needs GNU gettext. The other languages hold only what shoppers read, so they are not merged.
messages: $(INSTALLED)
	cd django_recs && $(abspath $(BIN))/django-admin makemessages -l en --add-location=file --no-obsolete
	cd django_recs && $(abspath $(BIN))/django-admin compilemessages --exclude en

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

include demo_shop/demo.mk
