"""Write a `guided` model of one file's trunk and general head, and another's generator.

python scripts/extract_general_model.py RECOGNIZER.safetensors GENERATOR.safetensors OUTPUT.safetensors
"""

import sys
from pathlib import Path

from msgspec.structs import replace

from train.models.registry import build_model
from train.models.serialization import load_model, save_model


def main(recognizer_path: Path, generator_path: Path, output_path: Path) -> None:
    recognizer_model, recognizer_metadata = load_model(recognizer_path)
    generator_model, metadata = load_model(generator_path)
    alphabet = recognizer_model.recognizer.get_head().alphabet
    config = replace(
        metadata.config,
        heads={},
        added_character_count=0,
        router_classes=(),
        stored_glyphs="",
        has_half_generator=False,
    )
    model = build_model(config, alphabet)
    model.recognizer.load_state_dict(recognizer_model.recognizer.state_dict(), strict=False)
    model.generator.load_state_dict(generator_model.generator.state_dict(), strict=False)
    if recognizer_path != generator_path:
        metadata = metadata.add_training_data(recognizer_metadata.data, recognizer_metadata.line_hashes)
        metadata = replace(metadata, steps=metadata.steps + recognizer_metadata.steps)
    save_model(model, output_path, replace(metadata, config=config, alphabet=alphabet.characters))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
