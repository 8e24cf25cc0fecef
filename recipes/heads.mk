# The script heads, the router and the half-resolution generator, as docs/model-card.md explains.
# `make -j2 heads` trains two at a time.
.PHONY: heads half-generator

INPUTS := data/head-inputs
FONTS = $(addprefix $(INPUTS)/,$(1))
TEXT_FONTS := $(call FONTS,serif sans monospace) fonts/data
BODY := --config recipes/heads/lines-body.yaml
SCRIPT = --plain --corpus $(INPUTS)/$(2).txt --alphabet $(INPUTS)/$(1)-alphabet.txt

# Each dataset's size and render options.
lines.latin := 8000 $(BODY) $(call SCRIPT,latin,latin) --fonts $(TEXT_FONTS)
lines.books := 7000 $(BODY) $(call SCRIPT,latin,latin) --fonts $(call FONTS,serif)
lines.typescripts := 5000 --config recipes/heads/lines-typewriter.yaml $(call SCRIPT,latin,latin) \
	--fonts $(call FONTS,typewriter)
lines.vietnamese := 4000 $(BODY) $(call SCRIPT,latin,vietnamese) --fonts $(TEXT_FONTS)
lines.tables := 3000 $(BODY) $(call SCRIPT,latin,tables) --fonts $(call FONTS,monospace typewriter sans) fonts/data
lines.signs := 5000 --config recipes/heads/lines-signs.yaml --fonts $(TEXT_FONTS) --plain \
	--alphabet $(INPUTS)/latin-alphabet.txt
lines.cyrillic := 11000 $(BODY) $(call SCRIPT,cyrillic,cyrillic) --fonts $(TEXT_FONTS) $(call FONTS,typewriter)
lines.greek := 8000 $(BODY) $(call SCRIPT,greek,greek) --fonts $(TEXT_FONTS) $(call FONTS,typewriter)
lines.korean := 14000 $(BODY) $(call SCRIPT,korean,korean) --language ko --fonts $(call FONTS,korean cjk)
lines.han := 3000 --config recipes/heads/lines-han.yaml --plain
lines.unsupported = 6000 $(BODY) --corpus $(INPUTS)/unsupported-text/*.txt --fonts $(call FONTS,unsupported)
lines.ornaments := 400 $(BODY) --corpus $(INPUTS)/ornaments.txt --fonts $(call FONTS,unsupported) --plain
lines.print := 9000 --config recipes/heads/lines-print.yaml --plain --fonts $(TEXT_FONTS) $(call FONTS,serif typewriter) \
	--corpus $(addprefix $(INPUTS)/,latin.txt vietnamese.txt cyrillic.txt greek.txt tables.txt)
lines.prose := 7001 --config recipes/heads/lines-print.yaml $(call SCRIPT,latin,latin) --fonts $(call FONTS,serif typewriter)

# Each run's steps in the first and the second round, and its weighted datasets.
steps.latin := 954 2600
steps.cyrillic := 554 3600
steps.greek := 361 3600
steps.korean := 647 3600
steps.router := 1396 2500
data.latin := latin@19 books@22 typescripts@14 vietnamese@10 tables@11 signs@24
data.cyrillic := cyrillic@94 tables@6
data.greek := greek@94 tables@6
data.korean := korean@97 tables@3
data.router := latin@8 books@4 typescripts@4 vietnamese@4 tables@4 signs@11 cyrillic@12 greek@9 korean@8 \
	han@13 unsupported@21 ornaments@2
HALF_GENERATOR_STEPS := 6000
RUNS := latin cyrillic greek korean router
DATASETS := latin books typescripts vietnamese tables signs cyrillic greek korean han unsupported ornaments
GENERAL_MODEL := runs/heads/general.safetensors
TRAIN_PART := OMP_NUM_THREADS=1 $(BIN)/train-marconet --workers 0
TRAIN_HEAD = $(TRAIN_PART) --preset head --config recipes/heads/data.yaml \
	--config recipes/heads/$(if $(filter router,$*),router,head).yaml --lmdb $(addprefix data/heads/,$(data.$*))

$(INPUTS)/tables.txt: | install
	$(BIN)/pip install --quiet wordfreq babel
	$(BIN)/python scripts/gather_head_fonts.py $(INPUTS)
	$(BIN)/python scripts/generate_head_corpora.py $(INPUTS)

$(GENERAL_MODEL): | install
	$(BIN)/python scripts/extract_general_model.py train/bundled/model.safetensors train/bundled/model.safetensors $@

# A dataset's size is also its seed, so that sets of one corpus differ.
head-lines-%: $(INPUTS)/tables.txt
	$(BIN)/synthgen render --count $(lines.$*) --seed $(firstword $(lines.$*)) --out data/heads/$*

first-round-%: $(DATASETS:%=head-lines-%) $(GENERAL_MODEL)
	$(TRAIN_HEAD) --config recipes/heads/first-round.yaml --init $(GENERAL_MODEL) \
		--steps $(word 1,$(steps.$*)) --out runs/heads/round1/$*

second-round-%: first-round-%
	$(TRAIN_HEAD) --seed 1 --init runs/heads/round1/$*/model.safetensors \
		--steps $(word 2,$(steps.$*)) --out runs/heads/round2/$*

half-generator: head-lines-print head-lines-prose $(GENERAL_MODEL)
	$(TRAIN_PART) --init $(GENERAL_MODEL) --preset guided --config recipes/heads/half-generator.yaml \
		--steps $(HALF_GENERATOR_STEPS) --lmdb data/heads/print@55 data/heads/prose@45 --out runs/heads/half-generator

heads: half-generator $(RUNS:%=second-round-%)
	$(BIN)/python scripts/bundle_model.py runs/heads/half-generator/model.safetensors \
		$(RUNS:%=runs/heads/round2/%/model.safetensors)
