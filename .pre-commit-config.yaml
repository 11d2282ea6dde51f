# The quick checks. `python3 Tools/run.py lint` also runs mypy and the import rules.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: python
        additional_dependencies: &ruff ["ruff~=0.17.8"] # as in pyproject.toml
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: python
        additional_dependencies: *ruff
        types_or: [python, pyi]
