services:
  web:
    image: ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
    init: true
    command: [python, /entry/serve.py]
    environment: [SILENT]
    volumes: [".:/entry:ro"]
    ports: ["${PORT}:8000"]
