PYTHON ?= python3
find_python = $(shell for v in $(1); do for p in python$$v $$HOME/.pyenv/versions/$$v.*/bin/python; \
	do $$p -c '' 2>/dev/null && echo $$p && exit; done; done)
# The newest peers need Python 3.12 or later. alibi needs NumPy 1, and so 3.12 or earlier.
BENCH_PYTHON ?= $(call find_python,3.14 3.13 3.12)
ANCHOR_PYTHON ?= $(call find_python,3.11 3.12)
# These peers need older packages than whyso. Name an interpreter that has them, or none to leave them out.
WHYSO_DICE ?= .venv-dice/bin/python
WHYSO_ANCHOR_PEERS ?= $(if $(ANCHOR_PYTHON),.venv-anchors/bin/python)
PEERS_APART = $(patsubst %/bin/python,%/installed,$(filter .venv-%,$(WHYSO_DICE) $(WHYSO_ANCHOR_PEERS)))
SAME_SKLEARN = $$(.venv-bench/bin/python -m pip freeze | grep '^scikit-learn==')

.PHONY: demo test bench

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py demo

test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest -q -n 2 --dist worksteal

bench: .venv-bench/installed $(PEERS_APART)
	WHYSO_DICE=$(WHYSO_DICE) WHYSO_ANCHOR_PEERS=$(WHYSO_ANCHOR_PEERS) .venv-bench/bin/python -m benchmarks $(ONLY)

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv-bench/installed: pyproject.toml benchmarks/requirements.txt
	@test -n "$(BENCH_PYTHON)" || { echo "make bench needs Python 3.12+: set BENCH_PYTHON"; exit 1; }
	$(BENCH_PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --upgrade --editable . -r benchmarks/requirements.txt
	touch $@

.venv-dice/installed: .venv-bench/installed
	$(BENCH_PYTHON) -m venv .venv-dice
	.venv-dice/bin/python -m pip install --quiet dice-ml 'pandas<3' $(SAME_SKLEARN)
	touch $@

.venv-anchors/installed: .venv-bench/installed
	$(ANCHOR_PYTHON) -m venv .venv-anchors
	.venv-anchors/bin/python -m pip install --quiet alibi anchor-exp click $(SAME_SKLEARN)
	touch $@
