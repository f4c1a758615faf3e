"""The parts of `jaxsample diagnose`: measuring, the verdict, the text and the figure."""
