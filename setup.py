"""Packaging. The facts live in settings.ini, which nbdev reads too."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
extras = {extra: settings[f"{extra}_requirements"].split() for extra in ("learn", "notebook", "ray", "dev")}
extras["dev"] += extras["learn"] + extras["notebook"] + extras["ray"]

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"],
    author=settings["author"],
    license="Apache-2.0",
    python_requires=">=" + settings["min_python"],
    packages=find_packages(include=["polyrl*"]),
    install_requires=settings["requirements"].split(),
    extras_require=extras,
    package_data={"polyrl": ["weights/*/*"]},
    entry_points={"console_scripts": settings["console_scripts"].split(), "nbdev": ["polyrl=polyrl._modidx:d"]},
)
