# Each target sets up what it needs, in .venv. Without make, see the README.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
TORCH = 2.13.0
BENCHMARKS = quality new_raters rater_model metric_speed training_speed training_threads reading
SCALE = training_scale training_length evaluate_memory digest_cost
SIMULATIONS = ceilings estimation judges diagnosis continuous learning_curve questions
OUTPUT = benchmarks/output
SOURCES := $(shell find skcpm benchmarks -name '*.py')

.PHONY: demo test test-min lint docs bench scale simulations paper check-install

demo: $(VENV)/.all
	$(BIN)/skcpm demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto

# The oldest release of each dependency that setup.cfg allows.
test-min: .venv-min/.ready
	.venv-min/bin/pytest -q -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.dev
	$(BIN)/sphinx-build -W --keep-going -q docs docs/_build

bench: $(BENCHMARKS:%=$(OUTPUT)/%.md)
scale: $(SCALE:%=$(OUTPUT)/%.md)
simulations: $(SIMULATIONS:%=$(OUTPUT)/%.md)
bench scale simulations:
	@cat $^

# A script's tables are kept until the code changes, so an interrupted run can go on.
$(OUTPUT)/%.md: benchmarks/%.py $(SOURCES) | $(VENV)/.all $(VENV)/.bench
	mkdir -p $(OUTPUT)
	$(BIN)/python $< $(OPTIONS) > $@.part
	mv $@.part $@

paper: $(VENV)/.all
	$(BIN)/python benchmarks/paper.py

check-install: $(VENV)/.dev
	bash tools/check_install.sh $(BIN)/python $(TORCH)

$(BIN)/python:
	bash tools/make_venv.sh $(PYTHON) $(VENV) $(TORCH)

$(VENV)/.all $(VENV)/.bench $(VENV)/.dev: $(VENV)/.%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q $(PIP_OPTIONS) -e ".[$*]"
	touch $@

# Where no CPU build of so old a torch can be had, this takes the default one.
.venv-min/.ready: setup.cfg
	bash tools/make_venv.sh $(PYTHON) .venv-min $$(sed -n 's/^ *torch>=//p' setup.cfg) \
		|| $(PYTHON) -m venv .venv-min
	sed -n 's/^ *\([a-z-]*\).*>=\(.*\)/\1==\2/p' setup.cfg | grep -v ^python > .venv-min/oldest.txt
	.venv-min/bin/python -m pip install -q -c .venv-min/oldest.txt -e ".[test]"
	touch $@
