"""The Adreno back end. `compiler` lists its stages, and `sim` judges what they write."""
