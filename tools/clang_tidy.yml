# From version 22 on, clang-tidy skips system headers, which were most of its time. It cannot share
# an environment with the LLVM that vmc is built on.
name: limber-clang-tidy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-22=22.1.5
  - clang-tools=22.1.0
