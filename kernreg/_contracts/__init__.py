"""What kernels, solvers and the core agree on. Imports nothing else from kernreg."""
