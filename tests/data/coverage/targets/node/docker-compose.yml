services:
  web:
    build: {context: ., args: {BASE_IMAGE: "${WAFP_BASE_IMAGE:-}"}}
    init: true
    restart: always
    ports: ["${PORT}:8000"]
