services:
  web:
    build: {context: ., args: {BASE_IMAGE: "${WAFP_BASE_IMAGE:-}"}}
    image: kinto
    init: true
    environment: [SENTRY_DSN, WAFP_RUN_ID, WAFP_FUZZER_ID, PGHOST=database]
    ports: ["${PORT}:8000"]
  database:
    image: kinto
    init: true
    command: [postgres]
    # PostgreSQL's fast shutdown, which does not wait for its clients.
    stop_signal: SIGINT
