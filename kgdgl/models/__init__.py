"""Torch modules that join layers into whole models. They compute on ids."""
