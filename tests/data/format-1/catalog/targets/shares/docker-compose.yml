services:
  web:
    build: {context: ., args: {BASE_IMAGE: "${WAFP_BASE_IMAGE:-}"}}
    # An init process passes on the signal to stop, so that no run waits for a kill.
    init: true
    # Give SENTRY_DSN to the service's Sentry SDK. Without one, failures come from the log alone.
    environment: [SENTRY_DSN, WAFP_RUN_ID, WAFP_FUZZER_ID]
    ports: ["${PORT}:8000"]
