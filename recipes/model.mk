# The bundled model, as docs/model-card.md explains. `make -j2 model` trains its two halves side by side.
.PHONY: model general-model model-lines recognizer generator

RENDER := $(BIN)/synthgen render --plain --config recipes/general/lines
TRAIN := OMP_NUM_THREADS=1 $(BIN)/train-marconet --preset guided --device cpu --workers 0
FIRST_ROUND := --config recipes/general/first-round.yaml \
	--lmdb data/chinese@40 data/latin@49 data/plates@5 data/world@6
LATER_ROUND := --config recipes/general/later-round.yaml \
	--lmdb data/chinese@40 data/latin@34 data/signs@16 data/plates@5 data/world@5
recognizer: STEPS := 6000 3000 7000
generator: STEPS := 14000 11500 14000

data/inputs/european.txt: | install
	$(BIN)/python scripts/gather_training_data.py data/inputs

model-lines: data/inputs/european.txt
	$(RENDER)-chinese.yaml --count 45000 --seed 1 --out data/chinese
	$(RENDER)-latin.yaml --count 55000 --seed 2 --out data/latin
	$(RENDER)-plates.yaml --count 5000 --seed 3 --out data/plates
	$(RENDER)-world.yaml --count 6000 --seed 4 --out data/world
	$(RENDER)-signs.yaml --count 20000 --seed 5 --out data/signs

recognizer generator: model-lines
	$(TRAIN) $(FIRST_ROUND) --config recipes/general/$@.yaml --steps $(word 1,$(STEPS)) --out runs/round1/$@
	$(TRAIN) $(LATER_ROUND) --config recipes/general/$@.yaml --steps $(word 2,$(STEPS)) --out runs/round2/$@ \
		--seed 1 --init runs/round1/$@/model.safetensors
	$(TRAIN) $(LATER_ROUND) --config recipes/general/third-round.yaml --config recipes/general/$@.yaml \
		--steps $(word 3,$(STEPS)) --out runs/round3/$@ --seed 2 --init runs/round2/$@/model.safetensors

general-model: recognizer generator
	$(BIN)/python scripts/extract_general_model.py $(^:%=runs/round3/%/model.safetensors) $(GENERAL_MODEL)

model: general-model
	$(MAKE) heads

include recipes/heads.mk
