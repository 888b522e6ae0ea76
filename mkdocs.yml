site_name: kernreg
theme: readthedocs
use_directory_urls: false
exclude_docs: |
  examples/__pycache__/
  examples/shared_docstrings.py
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            extensions: [docs/examples/shared_docstrings.py]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
            filters: ["!^_"]
nav:
  - Quick start: index.md
  - From scikit-learn and LIBSVM: estimators.md
  - Guides:
      - Kernels: kernels.md
      - Learning kernel weights: kernel-weights.md
      - Fractional degrees and indefinite kernels: indefinite-kernels.md
      - Backends and the certificate: backends.md
      - Choosing a backend: choosing-a-backend.md
      - Comparing backends: comparing-backends.md
      - Tuning: tuning.md
      - Cross-validation: cross-validation.md
      - Clusters: clusters.md
      - The command line: command-line.md
      - Held-out scores: held-out-scores.md
      - Data files: data-files.md
      - Model files: model-files.md
      - Converting models: converting-models.md
  - Plugins:
      - How plugins work: plugins.md
      - Kernel tutorial: kernel-tutorial.md
      - Writing a kernel: writing-a-kernel.md
      - Writing a solver: writing-a-solver.md
      - Writing a machine: writing-a-machine.md
  - Reference:
      - Troubleshooting: troubleshooting.md
      - Limits: limits.md
      - Changelog: changelog.md
      - Speed: speed.md
      - API: api.md
      - Architecture: architecture.md
      - Building: building.md
