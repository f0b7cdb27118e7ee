site_name: slopeplug
docs_dir: build/pages
site_dir: build/manual
use_directory_urls: false

theme:
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]

extra_css: [manual.css]
extra:
  polyfills: [iframe-worker.js]

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            docstring_style: numpy
            extensions: [scripts/manual/parameters.py]
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
            filters: ["!^_"]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: { permalink: true, toc_depth: 2 }

validation:
  not_found: warn
  anchors: warn

nav:
  - index.md
  - Tutorials:
      - first-warning.md
      - first-comparison.md
  - Tasks:
      - site-file.md
      - dataframes.md
      - prisms.md
      - points.md
      - forecasting.md
      - thresholds.md
      - watching.md
      - foresight.md
      - saved-models.md
      - comparing.md
      - papers.md
      - plugins.md
  - Methods:
      - readings.md
      - warnings.md
      - areas.md
      - auto.md
      - pretrained.md
      - intervals.md
      - models.md
      - graph-models.md
  - Measurements:
      - accuracy.md
      - speed.md
  - Reference:
      - commands.md
      - site-keys.md
      - api.md
      - glossary.md
      - examples.md
      - architecture.md
      - changelog.md
      - Licence: licence.md
