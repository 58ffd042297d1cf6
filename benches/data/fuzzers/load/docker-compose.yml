services:
  fuzzer:
    image: ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
    volumes: [".:/entry:ro"]
