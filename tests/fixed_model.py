"""The tools are tested on a model that is never trained again. It takes the bundled model's place.

Run as a script, this is the `whygrad` command with that model.
"""

from pathlib import Path

FIXED_MODEL = Path(__file__).parent / "store" / "format-3" / "bundled"

if __name__ == "__main__":
    from whygrad.cli.main import main
    from whygrad.tasks.translation import models

    models.BUNDLED = FIXED_MODEL
    main()
