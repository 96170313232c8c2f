# Needs Python 3.11 and make, and no root. It installs into .tools and .venv.
PYTHON ?= python3
UV_VERSION := 0.14.0
UV := .tools/uv-$(UV_VERSION)/bin/uv
DEMO := .tools/demo
DEMO_JOB := --choices 'billing|shipping|login|bug' \
	--instruction 'Route this customer message to the right team.'
# Many tests wait for a time-out or a restart, so it takes six to keep two cores busy.
WORKERS ?= 6
PYTEST := PATH="$(CURDIR)/$(dir $(UV)):$$PATH" .venv/bin/pytest -n $(WORKERS)

.PHONY: demo test test-all test-quick lint setup clients

# A new home each time, so that the demo neither reads nor changes a pool of yours.
demo: export EVOMESH_HOME := $(DEMO)/home
demo: setup
	@rm -rf $(DEMO) && mkdir -p $(DEMO)
	@printf '\n1. Learn labelled examples. No model is called.\n'
	.venv/bin/evomesh learn examples/support.csv $(DEMO_JOB)
	@printf '\n2. Answer new messages: from memory where it is sure, and else by a team.\n'
	.venv/bin/evomesh run examples/inbox.csv $(DEMO_JOB) --out $(DEMO)/results.jsonl
	@printf '\n3. See the answers that are marked for review.\n'
	.venv/bin/evomesh review
	@echo "The results are in $(DEMO)/results.jsonl."

test: setup
	$(PYTEST) -m "not packaging" $(TESTS)

test-all: setup
	$(PYTEST) $(TESTS)

test-quick: setup
	$(PYTEST) -m "not slow" $(TESTS)

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

setup: $(UV)
	$(UV) sync --frozen

# The libraries that tests/clients runs against the pool. Without them, those tests are skipped.
clients: $(UV)
	UV_PROJECT_ENVIRONMENT=$(CURDIR)/.tools/clients $(UV) sync --frozen --project tests/clients

# Debian's python3 may lack pip, ensurepip or both.
$(UV):
	@set -e; folder=.tools/uv-$(UV_VERSION); rm -rf $$folder; \
	if $(PYTHON) -m pip --version >/dev/null 2>&1; then \
		$(PYTHON) -m pip install --quiet --no-user --target $$folder uv==$(UV_VERSION); \
	elif $(PYTHON) -m venv $$folder >/dev/null 2>&1; then \
		$$folder/bin/python -m pip install --quiet uv==$(UV_VERSION); \
	elif command -v uv >/dev/null; then \
		mkdir -p $$folder/bin; ln -s "$$(command -v uv)" $@; \
	else \
		echo "Cannot install uv: $(PYTHON) has neither pip nor venv. Put uv on PATH, or" \
			"install one of them (Debian and Ubuntu: sudo apt install python3-venv)." >&2; \
		exit 1; \
	fi
