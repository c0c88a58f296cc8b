"""The one version of this project. The manifests and the installer read it from here."""

__version__ = "0.3.0"
