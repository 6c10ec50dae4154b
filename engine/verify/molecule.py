"""Prints the QED of the one SMILES string in a file, if it keeps a scaffold."""

import sys
from pathlib import Path

from rdkit import Chem  # type: ignore[import-not-found, unused-ignore]
from rdkit.Chem import QED  # type: ignore[import-not-found, unused-ignore]


def score(text: str, scaffold: str) -> float:
    lines = [line.split() for line in text.splitlines()]
    found = [words[0] for words in lines if words and not words[0].startswith("#")]
    if len(found) != 1:
        sys.exit(f"the file must hold one SMILES string, and holds {len(found)}")
    core = Chem.MolFromSmiles(scaffold)
    if core is None:
        sys.exit(f"the scaffold {scaffold} is not valid SMILES")
    molecule = Chem.MolFromSmiles(found[0])
    if molecule is None:
        sys.exit(f"{found[0]} is not a valid molecule")
    if len(Chem.GetMolFrags(molecule)) != 1:
        sys.exit("the molecule must be in one piece")
    if not molecule.HasSubstructMatch(core):
        sys.exit(f"the molecule has lost the scaffold {scaffold}")
    return float(QED.qed(molecule))  # type: ignore[no-untyped-call, unused-ignore]


print(f"QED {score(Path(sys.argv[1]).read_text(), sys.argv[2]):.4f}")
