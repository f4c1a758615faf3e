"""TV distance, spectra and mixing."""
