services:
  web:
    image: ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
    init: true
    command: python -u /entry/vault.py ${MOOD:-}
    environment: [SENTRY_DSN]
    volumes: [".:/entry:ro"]
    ports: ['${PORT-3000}:8000']
    deploy:
      resources:
        limits: {cpus: "2", memory: 2g}
