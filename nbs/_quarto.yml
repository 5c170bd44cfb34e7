project:
  type: website
  output-dir: _docs

filters:
  - no_source_links.lua

format:
  html:
    theme: cosmo
    toc: true
    code-overflow: wrap
    html-math-method: mathml
    css: styles.css
    grid:
      body-width: 1000px

website:
  title: polyrl
  search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Tutorials
        contents: tutorials/*
      - manual.ipynb
      - section: Results
        contents:
          - results/index.ipynb
          - results/race.ipynb
          - results/running.ipynb
          - results/proofs.ipynb
          - results/training.ipynb
          - results/agents.ipynb
          - results/arc.ipynb
          - results/puzzles.ipynb
          - results/timings.ipynb
      - sources.ipynb
      - developing.ipynb
      - section: Common
        contents: common/*
      - section: Algebra
        contents: algebra/*
      - section: Front end
        contents: frontend/*
      - section: Circuits
        contents: circuits/*.ipynb
      - section: Back ends
        contents: circuits/backends/*
      - section: Boards
        contents: boards/*
      - section: Planning
        contents: planning/*
      - section: Search
        contents: search/*.ipynb
      - section: Factoring
        contents: search/factoring/*
      - section: Annealing
        contents: search/annealing/*
      - section: Structure detectors
        contents: search/structure/*
      - section: Datasets
        contents: search/datasets/*
      - section: Benchmarks
        contents: benchmarks/*
      - section: Games
        contents: games/*.ipynb
      - section: Game features
        contents: games/features/*
      - section: Teachers
        contents: games/teachers/*
      - section: Networks
        contents: nets/*
      - section: Learning
        contents: learn/*.ipynb
      - section: Learning algorithms
        contents: learn/algorithms/*
      - section: ARC
        contents: arc/*.ipynb
      - section: ARC features
        contents: arc/features/*.ipynb
      - section: ARC priors
        contents: arc/features/priors/*
      - section: Explorer
        contents: explore/*
      - section: Experiments
        contents: experiments/*
      - section: Entry points
        contents:
          - 80_training.ipynb
          - 98_api.ipynb
      - section: Command line
        contents: cli/*
