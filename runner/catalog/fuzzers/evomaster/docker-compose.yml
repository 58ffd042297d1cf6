services:
  fuzzer:
    build: .
