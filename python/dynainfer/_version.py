# A wheel has its own version here.
__version__ = "0"
