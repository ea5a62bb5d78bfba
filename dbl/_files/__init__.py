"""The container of a model file, and the codecs of values. Estimators are in ``_formats``."""
