"""The plots behind `kernreg.plot`. matplotlib is imported only when one is drawn."""
