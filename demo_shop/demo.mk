# The demo shop. The including Makefile provides $(BIN) and $(INSTALLED).
#
#   make demo [PORT=8000] [HISTORY=40 | DATA=folder | ORDERS=export.csv] [FILL="flags for demo_fill"]

PORT ?= 8000

# A database for each kind of source, so that trying a file keeps the generated shop as it was.
DEMO_DATABASE ?= var/demo$(if $(HISTORY),-young)$(if $(DATA),-data)$(if $(ORDERS),-orders).sqlite3
# Nobody is held out of a young shop or of your own orders: you came to see their lists.
DEMO_HOLDOUT ?= $(if $(HISTORY)$(DATA)$(ORDERS),0,0.1)
DEMO_MANAGE = env DEMO_DATABASE="$(DEMO_DATABASE)" DEMO_HOLDOUT=$(DEMO_HOLDOUT) $(BIN)/python manage.py

# Shells leave the ~ in DATA=~/folder alone, and so do the quotes below: demo_fill expands it.
DEMO_SOURCE = $(if $(HISTORY),--history $(HISTORY)) $(if $(DATA),--data "$(DATA)") $(if $(ORDERS),--orders "$(ORDERS)")

.PHONY: demo demo-celery demo-prepare

demo: demo-prepare ## Serve the demo shop, rebuilding in a child process
	@exec $(DEMO_MANAGE) runserver --noreload 127.0.0.1:$(PORT)

demo-celery: demo-prepare ## Serve the demo shop with its own Redis and Celery worker
	@exec $(DEMO_MANAGE) demo_celery --port $(PORT)

demo-prepare: $(INSTALLED)
	@$(DEMO_MANAGE) migrate --verbosity 0
	@DEMO_MAKE_GOAL="$(MAKECMDGOALS)" $(DEMO_MANAGE) demo_fill $(DEMO_SOURCE) $(FILL)
	@$(DEMO_MANAGE) demo_console
	@$(DEMO_MANAGE) recs_rebuild
