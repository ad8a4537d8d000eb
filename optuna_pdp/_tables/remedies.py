"""What to do about a table that cannot be read, in a script and on the command line."""

from __future__ import annotations

from optuna_pdp._remedies import Remedy


def for_all(advice: str) -> Remedy:
    """Advice on the table itself, which is the same wherever it is read."""
    return Remedy(advice, advice)


def give_directions(n_targets: int) -> Remedy:
    if n_targets == 1:
        return Remedy(
            'Give direction="minimize" or direction="maximize".',
            "Add --direction minimize or --direction maximize.",
        )
    example = [("minimize", "maximize")[index % 2] for index in range(n_targets)]
    return Remedy(
        f"Give one for each in that order, as in direction={example}, or pick one with target=.",
        f"Give one for each in that order, as in --direction {','.join(example)}, or pick one "
        "with --target.",
    )


GIVE_TARGET = Remedy(
    'Name it with target=, and give direction="minimize" or "maximize".',
    "Name it with --target, and add --direction minimize or maximize.",
)
CORRECT_TARGET = Remedy("Give one of them as target=.", "Give --target one of them.")
CORRECT_PARAMS = Remedy("List some of them in params=.", "Give --params some of them.")
GIVE_PARAMS = Remedy("Name the parameters with params=[...].", "Name the parameters with --params.")
CORRECT_CELL = for_all("Correct or empty that cell.")
CORRECT_PARAMETER_CELL = Remedy(
    "Correct or empty that cell, or leave the column out of params=[...].",
    "Correct or empty that cell, or leave the column out of --params.",
)
SAVE_AS_CSV = Remedy(
    'Save it as "CSV UTF-8", or read it with pandas and pass the DataFrame.',
    'Save it as "CSV UTF-8".',
)
KEEP_FEWER = for_all("Keep a sample of the rows, or fewer columns.")
