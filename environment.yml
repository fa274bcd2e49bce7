# From the course folder:  conda env create -f environment.yml
# The course itself comes from pip: conda-forge's ale-py has no game ROMs.
name: rlcourse
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - -c constraints.txt
      - -e .[dev]
