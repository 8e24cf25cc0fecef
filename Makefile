PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install test lint gpu-check demo
install: $(INSTALLED)

# `make PYTHON=/path/to/python` selects the interpreter. A .venv of another Python version is recreated.
$(INSTALLED): setup.cfg .python-version
	@python="$(PYTHON)"; test -n "$$python" || python=$$(scripts/find_python.sh $(PYTHON_VERSION)) || exit 1; \
	test "$$($(BIN)/python --version 2>/dev/null)" = "$$("$$python" --version)" || "$$python" -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable ".[train,ocr,onnx,ray,dev]"
	touch $@

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers auto
	$(BIN)/lint-imports

# One single-threaded process per core is faster than one multithreaded process.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

gpu-check: install
	$(BIN)/python benchmarks/gpu_check.py

DEMO_LINES := --preset paper --alphabet recipes/demo-alphabet.txt --length 3 8

demo: install
	$(BIN)/synthgen render --config recipes/demo-text.yaml --count 8 --out demo/unseen
	test -d demo/sharp || $(BIN)/synthgen export demo/unseen --out demo/sharp
	$(BIN)/degrade demo/sharp --recipe recipes/general/small-chinese.yaml --out demo/blurred
	$(BIN)/marconet restore demo/blurred --out demo/restored --explain demo/explained
	$(BIN)/synthgen render $(DEMO_LINES) --count 5000 --out demo/lines
	$(BIN)/synthgen preview demo/lines --out demo/preview.png
	$(BIN)/train-marconet --lmdb demo/lines --preset tiny --minutes 3.5 --out demo/run
	@echo "Look at demo/explained for the bundled model, and at demo/run/sheets for the one just trained."

include recipes/model.mk
