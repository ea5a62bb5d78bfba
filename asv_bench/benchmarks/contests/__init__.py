"""Jobs that dbl and a specialist peer both do. `targets` lists them all."""
