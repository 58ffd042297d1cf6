services:
  fuzzer:
    build: {context: ., args: {BASE_IMAGE: "${WAFP_BASE_IMAGE:-}"}}
