import os

# Before numpy and torch load: tests run side by side.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
