PYTHON ?= python3
# The newest peers need Python 3.12 or later.
BENCH_PYTHON ?= $(shell for p in python3.14 python3.13 python3.12 $$(ls -rd $$HOME/.pyenv/versions/3.1[2-9]*/bin/python 2>/dev/null); \
	do $$p -c '' 2>/dev/null && echo $$p && break; done)

.PHONY: demo test bench

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py demo

test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest -q -n 2 --dist worksteal

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ONLY)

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
